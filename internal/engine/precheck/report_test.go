package precheck

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestAWaiverCoversOnlyItsCheckAndItsObjects(t *testing.T) {
	run := newRun(
		waiving(upgrade.CheckUndrainable, "scratch work", "pod/ci/*"),
		waiving(upgrade.CheckUndrainable, "", "pod/shop/debug"),
		waiving(upgrade.CheckSelfHosted, "", "pod/*/*"),
		skipping(upgrade.CheckDowngrade))
	findings := report(run, []upgrade.Finding{
		upgrade.CheckCapacity.Warn("tight", ""),
		upgrade.CheckDowngrade.Block("back", ""),
		upgrade.CheckUndrainable.Block("bare", "", "pod/shop/web", "pod/ci/b", "pod/shop/debug", "pod/ci/a"),
	})
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %v %q", f.Message, f.Objects, f.WaivedBy))
	}
	assert.Equal(t, []string{
		`bare [pod/shop/web] ""`,
		`tight [] ""`,
		`back [] "--skip-check"`,
		`bare [pod/shop/debug] "config"`,
		`bare [pod/ci/a pod/ci/b] "config: scratch work"`,
	}, lines)
}

func TestLongReportsAreCutWithoutLosingABlocker(t *testing.T) {
	var many []upgrade.Finding
	for i := range 100 {
		many = append(many, upgrade.CheckBudgetImpossible.Block(fmt.Sprintf("budget %02d", i), "", fmt.Sprintf("pdb/a/%02d", i)))
	}
	findings := report(newRun(), many)
	require.Len(t, findings, maxFindings+1)
	rest := findings[maxFindings]
	assert.True(t, rest.Blocks())
	assert.Len(t, rest.Objects, maxObjects)
	assert.Equal(t, 100-maxFindings-maxObjects, rest.MoreObjects)

	many = append(many, upgrade.CheckBudgetImpossible.Block("the last", "", "pdb/z/last"))
	blockers := upgrade.Where(report(newRun(waiving(upgrade.CheckBudgetImpossible, "", "pdb/a/*")), many), upgrade.Finding.Blocks)
	assert.Equal(t, many[100:], blockers)
}
