//go:build integration

package integration

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestARecurringPatchTakesOnlyTheNodesThatNeedItAndPassesOverABusyCluster(t *testing.T) {
	r := rig.New(t, 1)
	r.AddNodes(sandbox.Node{Name: "w2", Version: "v1.33.1"})
	var patched atomic.Bool
	r.OnNeedsUpdate(func(_ context.Context, call sandbox.Call) (bool, error) {
		return call.Node == "w2" && !patched.Load(), nil
	})
	r.Start(rig.Config{NeedsUpdate: true})
	hold := r.HoldUpdates(0)
	recurring := func() []upgrade.Listing {
		return upgrade.Where(r.List(), func(l upgrade.Listing) bool { return l.State == upgrade.Recurring })
	}

	assert.Contains(t, r.Refit("patch", "--every", "61 * * * *", "--yes").Exits(2), "--every")
	r.Refit("patch", "--every", "0 3 * * TUE").Exits(0)
	assert.Empty(t, recurring())
	assert.Contains(t, r.Refit("patch", "--every", "CRON_TZ=Asia/Tokyo 0 3 * * TUE", "--yes").Exits(0), "next on")
	r.Refit("patch", "--every", "@every 2s", "--yes").Exits(0)

	assert.Equal(t, []string{"w2"}, hold.Await(1))
	r.Await("a launch that finds the cluster busy", func() bool {
		return strings.Count(r.Worker.Temporal("workflow", "list", "--query", "WorkflowType = 'LaunchPatch' AND ExecutionStatus = 'Completed'").Exits(0), "Completed") > 1
	})
	require.Len(t, recurring(), 1)
	assert.Equal(t, "@every 2s", recurring()[0].Every)
	assert.Contains(t, r.Refit("list").Exits(0), "recurring")
	r.Refit("patch", "--every", "off", "--yes").Exits(0)
	patched.Store(true)
	hold.Release()
	r.Refit("watch").Exits(0)

	assert.Len(t, r.List(rig.Name), 1, "one run, and no schedule")
	assert.Equal(t, []string{"w2"}, r.Record().UpdatedNodes())
	assert.Equal(t, []string{sandbox.OldVersion, "v1.33.1"}, r.WorkerVersions())
	assert.Contains(t, r.Refit("rollback").Exits(3), "refit cannot undo that")
	r.KeptPromises(1)
}

func TestANodeThatIsStillToComeCanBeSkippedInAPatch(t *testing.T) {
	r := rig.New(t, 2)
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{})
	run := r.Refit("patch", "--yes")
	hold.Await(1)
	assert.Contains(t, r.Refit("skip", "w9").Exits(2), "w9")
	r.Refit("skip", "w2").Exits(0)
	hold.Release()
	run.Exits(5)
	assert.Equal(t, []string{"w1"}, r.Record().UpdatedNodes())
}
