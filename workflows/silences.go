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

// keepSilence makes the silence that the run wants, and extends it, for as long as the workflow runs.
// An upgrade goes on without a silence that cannot be made.
func (u *clusterUpgrade) keepSilence(ctx workflow.Context) {
	s := &u.silencer
	changed := func() bool { return u.Silence != s.kept }
	for {
		if s.kept == upgrade.NoSilence {
			_ = workflow.Await(ctx, changed) // ctx cannot be cancelled
		} else {
			_ = sleepUntil(ctx, workflow.Now(ctx).Add(u.Run.Features.SilenceLifetime.Std()/3), "the next extension of the silence", changed)
		}
		want := u.Silence
		s.busy = true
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
