package hook_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/ops/hook"
	"github.com/refit-project/refit/internal/transport/process"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestHooksAreNamedAfterTheirProgramsAndNeverTheirArguments(t *testing.T) {
	set, err := hook.New(hook.Config{
		AfterNode:     []hook.Command{{Run: []string{"/bin/sh", "--token=secret"}}, {Name: "smoke", Run: []string{"sh"}}},
		BeforeUpgrade: []hook.Command{{Run: []string{"sh"}}},
	}, process.Runner{})
	require.NoError(t, err)
	assert.Equal(t, []upgrade.Hook{{Point: upgrade.BeforeUpgrade, Name: "sh"}, {Point: upgrade.AfterNode, Name: "sh"}, {Point: upgrade.AfterNode, Name: "smoke"}}, set.List())
}

func TestABadHookIsRefusedWithItsPlaceAndCause(t *testing.T) {
	for want, second := range map[string]hook.Command{
		"run is missing":                {Name: "a"},
		`another is also called "true"`: {Run: []string{"true", "again"}},
		"finding the program":           {Run: []string{"./absent"}},
		"timeout must be more than 0":   {Run: []string{"sh"}, Timeout: new(upgrade.Duration(0))},
	} {
		_, err := hook.New(hook.Config{AfterNode: []hook.Command{{Run: []string{"true"}}, second}}, process.Runner{})
		assert.ErrorContains(t, err, "afterNode, hook 2: "+want)
	}
}
