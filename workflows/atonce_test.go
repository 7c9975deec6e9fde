package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestStepsAreTakenAtOnceUntilOneEvictsOrTheirTimeIsUp(t *testing.T) {
	atOnce := func(s *scene) (names []string) {
		s.ends(upgrade.Completed)
		for _, c := range s.calls {
			if c.atOnce && c.node == "w1" {
				names = append(names, c.name)
			}
		}
		return names
	}
	// This Temporal has no workflow tasks, so a node's first stretch is its only one.
	s := newScene(t, 1, 1)
	s.takes["Drain"], s.takes["UpdateMachine"] = 0, 0
	assert.Equal(t, []string{"Cordon", "BeginUpdate", "AwaitReady", "AwaitUsable", "Uncordon", "AwaitWorkloads", "ValidateCluster", "Finish"}, atOnce(s))

	s = newScene(t, 1, 1)
	s.takes["Drain"] = 0
	assert.Equal(t, []string{"Cordon", "BeginUpdate"}, atOnce(s))
}

func TestAPauseThatCameDuringASlowDecisionIsHeardBeforeItsNodeStarts(t *testing.T) {
	s := newScene(t, 1, 1)
	s.lags = map[string]time.Duration{"NextMachines": time.Second}
	s.signal(time.Second+time.Microsecond, "pause") // Temporal holds it back until the workflow task has ended
	s.signal(hour, "resume")
	s.ends(upgrade.Completed)
	assert.Equal(t, "w1@60", s.timeline("Cordon"))
}
