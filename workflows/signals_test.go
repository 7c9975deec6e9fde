package workflows_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestPauseLetsNodesInFlightFinishAndStartsNoOthers(t *testing.T) {
	s := newScene(t, 4, 2)
	s.signal(12*minute, "pause")
	resting := s.statusAt(50 * minute)
	s.signal(60*minute, "resume")
	later := s.statusAt(65 * minute)

	s.ends(upgrade.Completed)
	assert.Equal(t, "w1@0 w2@10 w3@10 w4@60", s.timeline("Cordon"))
	assert.True(t, resting.Paused)
	assert.Equal(t, "`refit resume`", resting.WaitingFor)
	assert.Equal(t, 3, resting.Done)
	assert.Equal(t, 38*minute, resting.TimePaused(resting.StartedAt.Add(50*minute)).Std())
	assert.Equal(t, 48*minute, later.PausedTime.Std())
	assert.Zero(t, later.PausedAt)
	assert.Equal(t, []string{"started", "paused", "resumed", "completed"}, s.cluster.notified)
}

func TestOfPauseAndResumeTheLaterWins(t *testing.T) {
	for signals, want := range map[string]string{
		"pause resume":              "w1@0 w2@10",
		"resume pause":              "w1@0 w2@15",
		"pause pause resume":        "w1@0 w2@10",
		"pause resume resume pause": "w1@0 w2@15",
	} {
		s := newScene(t, 2, 1)
		s.signal(minute, strings.Fields(signals)...)
		s.signal(15*minute, "resume")
		s.ends(upgrade.Completed)
		assert.Equal(t, want, s.timeline("Cordon"), signals)
	}
}

func TestAPauseOvertakesADecisionThatIsOnItsWay(t *testing.T) {
	s := newScene(t, 4, 2)
	s.takes["UpdateMachine w2"] = 100 * minute
	s.at(15*minute, func() { s.takes["NextMachines"] = 2 * minute })
	s.signal(21*minute, "pause")
	s.signal(60*minute, "resume")
	s.ends(upgrade.Completed)
	assert.Equal(t, "w4@62", s.timeline("Cordon w4"))
}

func TestAPauseHoldsTheControlPlanesUpgrade(t *testing.T) {
	s := newScene(t, 1, 1)
	s.cluster.provider.ControlPlaneTimeout, s.takes["Precheck"] = upgrade.Duration(60*minute), 2*minute
	s.signal(minute, "pause")
	s.signal(30*minute, "resume")
	s.ends(upgrade.Completed)
	assert.Equal(t, "@30", s.timeline("UpgradeControlPlane"))
}

func TestAnInteractiveRunWaitsForAResumeAfterEachNodeButTheLast(t *testing.T) {
	s := newScene(t, 3, 2)
	s.request.Interactive = true
	waiting := s.statusAt(20 * minute)
	s.signal(30*minute, "resume")
	s.signal(60*minute, "resume")

	s.ends(upgrade.Completed)
	assert.Equal(t, "w1@0 w2@30 w3@60", s.timeline("Cordon"))
	assert.Contains(t, waiting.WaitingFor, "now that w1 is done")
}

func TestSkipGivesBackADrainingNodeAndPassesOverAPendingOne(t *testing.T) {
	s := newScene(t, 4, 1)
	s.skip(minute, "w3")
	s.skip(12*minute, "w2")

	assert.Len(t, s.ends(upgrade.Incomplete).LeftAlone, 2)
	assert.Equal(t, "w1@0 w2@10 w4@12", s.timeline("Cordon"))
	assert.Equal(t, "Cordon Drain GiveBack", s.steps("w2"))
	s.restored()
}

func TestSignalsThatMakeNoSenseAreNotedAndChangeNothing(t *testing.T) {
	s := newScene(t, 2, 1)
	s.signal(minute, "puase")
	s.skip(2*minute, map[string]string{"node": "w2"})

	var story strings.Builder
	for _, event := range s.ends(upgrade.Completed).Events {
		story.WriteString(event.Text + "\n")
	}
	assert.Contains(t, story.String(), `ignored the unknown signal "puase"`)
	assert.Contains(t, story.String(), "ignored a skip")
}

func TestTheStatusHasEachPoolsProgressAndEnoughToEstimateTheRest(t *testing.T) {
	s := newScene(t, 5, 2)
	status := s.statusAt(14 * minute)
	s.ends(upgrade.Completed)

	assert.Equal(t, upgrade.Pools{{Name: "w", Done: 1, Total: 5}}, status.Pools)
	left, _ := status.TimeLeft(friday.Add(14 * minute))
	assert.Equal(t, s.now()-14*minute, left)
}
