package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

var errNoStages = errors.New("the worker's config no longer has the provider that began this upgrade")

// NextStage returns the first stage that is left in the phase, or nil. It waits for the control plane to be healthy,
// unless the stage has begun. It only reads.
func (a *Activities) NextStage(ctx context.Context, run upgrade.Run, phase upgrade.Phase) (next *upgrade.Stage, err error) {
	err = a.locked(ctx, run, func(s session) error {
		if s.config.Stages == nil {
			return errNoStages
		}
		return s.Until(ctx, run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
			stages, err := s.stagesOf(ctx, run)
			i := slices.IndexFunc(stages, func(stage upgrade.Stage) bool { return stage.Phase == phase })
			if next = nil; err != nil || i < 0 {
				return "", err
			}
			if next = &stages[i]; next.Begun {
				return "", nil
			}
			return s.otherMembers(ctx, run, "")
		})
	})
	return next, err
}

// stagesOf leaves out the control plane's stages, unless the run answers for it.
func (s session) stagesOf(ctx context.Context, run upgrade.Run) ([]upgrade.Stage, error) {
	stages, err := s.config.Stages.Stages(ctx, run)
	return slices.DeleteFunc(stages, func(stage upgrade.Stage) bool {
		return stage.Phase == upgrade.PhaseControlPlane && !run.Filter.CoversControlPlane()
	}), err
}

// FollowStage begins a stage and waits for its end. A repeat finds it under way.
func (a *Activities) FollowStage(ctx context.Context, run upgrade.Run, stage upgrade.Stage) error {
	return a.locked(ctx, run, func(s session) error {
		if s.config.Stages == nil {
			return errNoStages
		}
		return s.Until(ctx, stage.Timeout, func(ctx context.Context, _ time.Duration) (string, error) {
			return s.config.Stages.Advance(ctx, run, stage)
		})
	})
}
