package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

// stage gives the control plane stages of 10 minutes each.
func (s *scene) stage(ids ...string) {
	s.cluster.provider.Staged, s.takes["FollowStage"] = true, 10*minute
	for _, id := range ids {
		s.cluster.stages = append(s.cluster.stages, upgrade.Stage{ID: id, Name: "the control plane on " + id, Phase: upgrade.PhaseControlPlane})
	}
}

func TestAPauseAndACancelTakeEffectBetweenStages(t *testing.T) {
	s := newScene(t, 1, 1)
	s.stage("cp1", "cp2", "cp3")
	s.signal(5*minute, "pause")
	s.signal(30*minute, "resume")
	s.signal(35*minute, "cancel")
	during := s.statusAt(36 * minute)

	s.ends(upgrade.Cancelled)
	assert.Equal(t, "Restore()@0 FollowStage(cp1)@0 FollowStage(cp2)@30 Restore()@40", s.story("FollowStage", "Cordon", "Restore"))
	assert.Equal(t, "the control plane on cp2", during.Stage)
}

func TestAFailedStageStopsTheRun(t *testing.T) {
	s := newScene(t, 1, 1)
	s.stage("cp1", "cp2")
	s.fails["FollowStage"] = []error{final(upgrade.UpdateFailed, "it rolled back")}
	assert.Equal(t, "upgrading the control plane on cp1: it rolled back", s.ends(upgrade.Failed).Reason)
	assert.Equal(t, "FollowStage(cp1)@0", s.story("FollowStage", "Cordon"))
}

func TestAStageThatNeverTakesIsAnErrorAndNotALoop(t *testing.T) {
	s := newScene(t, 1, 1)
	s.stage("cp1", "cp1")
	assert.Contains(t, s.ends(upgrade.Failed).Reason, "its provider says that it still needs to be")
}

func TestAProviderThatAttachesIsCalledAgainAtOnceAsOftenAsWorkersDie(t *testing.T) {
	s := newScene(t, 1, 1)
	s.cluster.provider.Attaches, s.fails["UpdateMachine"] = true, []error{errWorkerDied, errWorkerDied}
	s.ends(upgrade.Completed)
	assert.Equal(t, "UpdateMachine(w1)@4 UpdateMachine(w1)@10 UpdateMachine(w1)@16", s.story("UpdateMachine", "AwaitInterruptedUpdate"))
}
