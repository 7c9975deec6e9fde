package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// silencer is the state of keepSilence, which is the only writer of silences, so that no extension overtakes a removal.
type silencer struct {
	kept          upgrade.Silence
	busy, failing bool
}

// inheritedSilencer does not know how long an earlier run's silence has left, so it begins with a write.
func inheritedSilencer(silence upgrade.Silence) silencer {
	if silence == upgrade.NoSilence {
		return silencer{}
	}
	return silencer{kept: "inherited"}
}

// keepSilence makes the silence that the run wants, and extends it, for as long as the workflow runs.
// An upgrade goes on without a silence that cannot be made.
func (u *clusterUpgrade) keepSilence(ctx workflow.Context) {
	s := &u.silencer
	changed := func() bool { return u.Silence != s.kept }
	for {
		if s.kept == upgrade.NoSilence {
			_ = workflow.Await(ctx, changed) // ctx cannot be cancelled
		} else {
			_ = sleepUntil(ctx, workflow.Now(ctx).Add(u.Run.Features.SilenceInterval()), "the next extension of the silence", changed)
		}
		s.busy = true
		if !s.failing {
			u.extendSilence(ctx, func() bool { return changed() || u.historyFull(ctx) })
		}
		want := u.Silence
		err := workflow.ExecuteActivity(prompt(ctx), acts.KeepSilence, u.Run, want).Get(ctx, nil)
		switch {
		case err != nil && want == upgrade.NoSilence:
			u.event(ctx, "the silence could not be lifted, and is left to expire: %s", describe(err))
		case err != nil && !s.failing:
			u.event(ctx, "the %s silence could not be kept up: %s", want, describe(err))
		}
		s.kept, s.busy, s.failing = want, false, err != nil
	}
}

// extendSilence leaves the extensions to one long activity, and returns once that has stopped. If it fails, or its
// worker dies, the write that follows finds out what is wrong.
func (u *clusterUpgrade) extendSilence(ctx workflow.Context, over func() bool) {
	if over() {
		return
	}
	extending, stop := workflow.WithCancel(ctx)
	ended := workflow.ExecuteActivity(singleAttempt(extending), acts.ExtendSilence, u.Run, u.Silence)
	_ = workflow.Await(ctx, func() bool { return ended.IsReady() || over() })
	stop()
	_ = ended.Get(ctx, nil)
}

func (u *clusterUpgrade) silenceOfPhase() upgrade.Silence {
	switch phase := u.Status.Phase; {
	case u.Run.Features.SilenceLifetime == 0, phase == upgrade.PhasePrepare:
		return upgrade.NoSilence
	case phase == upgrade.PhaseControlPlane:
		return upgrade.SilenceControlPlane
	}
	return upgrade.SilenceWorkers
}

func (u *clusterUpgrade) setSilence(ctx workflow.Context, want upgrade.Silence) error {
	u.Silence = want
	return workflow.Await(ctx, u.silenceSettled)
}

func (u *clusterUpgrade) liftSilence(ctx workflow.Context) error {
	return u.setSilence(ctx, upgrade.NoSilence)
}

func (u *clusterUpgrade) silenceSettled() bool {
	return !u.silencer.busy && u.silencer.kept == u.Silence
}
