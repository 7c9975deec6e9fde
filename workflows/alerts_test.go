package workflows_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

const diskAlert = "critical alerts to clear: DiskFull"

// alerting has an alert begin to fire during the first node, which takes 20 minutes to clear once it is waited for.
func alerting(t *testing.T) *scene {
	s := newScene(t, 2, 1)
	s.cluster.features.AlertHold, s.takes["AwaitAlerts"] = upgrade.Duration(hour), 20*minute
	s.at(5*minute, func() { s.cluster.alert = diskAlert })
	return s
}

func TestANewAlertHoldsTheRollUntilItClears(t *testing.T) {
	s := alerting(t)
	held := s.statusAt(15 * minute)
	s.at(29*minute, func() { s.cluster.alert = "" })

	s.ends(upgrade.Completed)
	assert.Equal(t, "w1@0 w2@30", s.timeline("Cordon"))
	assert.True(t, held.Held)
	assert.Equal(t, diskAlert, held.WaitingFor)
	assert.Equal(t, []string{"started", "held", "resumed", "completed"}, s.cluster.notified)
}

func TestAnAlertThatDoesNotClearFailsTheRunOrPausesIt(t *testing.T) {
	timedOut := []error{final(upgrade.TimedOut, "gave up on "+diskAlert)}
	s := alerting(t)
	s.fails["AwaitAlerts"] = timedOut
	assert.Equal(t, "gave up on "+diskAlert, s.ends(upgrade.Failed).Reason)
	assert.Equal(t, "w1@0", s.timeline("Cordon"))
	s.restored()

	s = alerting(t)
	s.fails["AwaitAlerts"], s.cluster.policy.OnFailure = timedOut, upgrade.PauseRun
	s.at(hour, func() { s.cluster.alert = "" })
	s.signal(2*hour, "resume")
	s.ends(upgrade.Completed)
	assert.Equal(t, "w1@0 w2@120", s.timeline("Cordon"))
}

func TestAnAlertAfterTheLastNodeFailsThePostcheckOrPausesIt(t *testing.T) {
	s := newScene(t, 1, 1)
	s.cluster.features.AlertHold, s.fails["AwaitAlerts"] = upgrade.Duration(hour), []error{final(upgrade.TimedOut, diskAlert)}
	assert.Equal(t, "post-check: "+diskAlert, s.ends(upgrade.Failed).Reason)

	s = newScene(t, 1, 1)
	s.cluster.features.AlertHold, s.fails["AwaitAlerts"] = upgrade.Duration(hour), []error{final(upgrade.TimedOut, diskAlert)}
	s.cluster.policy.OnFailure = upgrade.PauseRun
	paused := s.statusAt(hour)
	s.signal(2*hour, "resume")
	s.ends(upgrade.Completed)
	assert.Contains(t, paused.WaitingFor, "post-check: "+diskAlert)
	assert.Equal(t, "Postcheck()@10 AwaitAlerts()@10 AwaitAlerts()@120 Postcheck()@120", s.story("AwaitAlerts", "Postcheck"))
}

func silenced(t *testing.T, workers int) *scene {
	s := newScene(t, workers, 1)
	s.cluster.features.SilenceLifetime = upgrade.Duration(21 * minute)
	return s
}

func TestEachPhaseHasItsSilenceWhichIsExtendedAndIsLiftedForAPause(t *testing.T) {
	s := silenced(t, 2)
	s.cluster.add("cp", upgrade.ControlPlane, 1)
	s.signal(12*minute, "pause")
	s.signal(100*minute, "resume")

	s.ends(upgrade.Completed)
	assert.Equal(t, "KeepSilence(control-plane)@0 Cordon(cp1)@0 ExtendSilence(control-plane)@7 KeepSilence(workers)@10 Cordon(w1)@10 ExtendSilence(workers)@17 "+
		"KeepSilence()@20 KeepSilence(workers)@100 Cordon(w2)@100 ExtendSilence(workers)@107 KeepSilence()@110 Postcheck()@110",
		s.story("KeepSilence", "ExtendSilence", "Cordon", "Postcheck"))
}

func TestTheSilenceIsLiftedOnEveryEnding(t *testing.T) {
	s := silenced(t, 2)
	s.signal(2*minute, "cancel")
	s.ends(upgrade.Cancelled)
	assert.Equal(t, "KeepSilence(workers)@0 KeepSilence()@2", s.story("KeepSilence"))

	s = silenced(t, 2)
	s.fails["UpdateMachine"] = []error{errDiskFull}
	s.ends(upgrade.Failed)
	assert.Equal(t, "KeepSilence(workers)@0 ExtendSilence(workers)@7 KeepSilence()@10", s.story("KeepSilence", "ExtendSilence"))
	assert.LessOrEqual(t, s.last("ExtendSilence").ended, s.last("KeepSilence").began, "no extension overtakes the removal")
}

func TestExtensionsAreTakenUpAtOnceWhenTheirWorkerDies(t *testing.T) {
	s := silenced(t, 2)
	s.takes["ExtendSilence"], s.fails["ExtendSilence"] = 2*minute, []error{errWorkerDied}
	s.at(10*minute, func() { s.takes["ExtendSilence"] = longestTest })
	s.ends(upgrade.Completed)
	assert.Equal(t, "KeepSilence(workers)@0 ExtendSilence(workers)@7 KeepSilence(workers)@9 ExtendSilence(workers)@16 KeepSilence()@20", s.story("KeepSilence", "ExtendSilence"))
}

func TestARunGoesOnWithoutASilenceThatCannotBeMade(t *testing.T) {
	s := silenced(t, 1)
	s.fails["KeepSilence"] = slices.Repeat([]error{errors.New("connection refused")}, 100)
	events := s.ends(upgrade.Completed).Events
	assert.Contains(t, events[2].Text, "the workers silence could not be kept up")
}

func TestASilenceIsKeptUpAcrossAContinueAsNew(t *testing.T) {
	s := silenced(t, 2)
	s.fillHistory(minute)
	next, ends := s.continues()
	ends(upgrade.Completed)
	assert.Equal(t, "KeepSilence(workers)@0 ExtendSilence(workers)@7 KeepSilence()@10", next.story("KeepSilence", "ExtendSilence"))
}

func TestASilenceThatAPausedRunInheritsIsLifted(t *testing.T) {
	s := silenced(t, 2)
	s.fillHistory(minute)
	s.signal(2*minute, "pause")
	next, ends := s.continues()
	next.signal(hour, "resume")
	ends(upgrade.Completed)
	assert.Equal(t, "KeepSilence()@0 KeepSilence(workers)@60 KeepSilence()@70", next.story("KeepSilence"))
}
