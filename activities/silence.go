package activities

import (
	"context"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

// ExtendSilence is KeepSilence again and again, until it is cancelled or that fails. However long the silence is
// needed, the history holds one call.
func (a *Activities) ExtendSilence(ctx context.Context, run upgrade.Run, want upgrade.Silence) error {
	return a.connected(ctx, run, func(s session) error {
		for {
			// A write that was abandoned midway could overtake the removal that follows a cancel.
			if err := s.keepSilence(context.WithoutCancel(ctx), run, want); err != nil {
				return err
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(run.Features.SilenceInterval()):
			}
		}
	})
}
