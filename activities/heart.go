package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/internal/wait"
)

// HeartbeatInterval is how often an activity heartbeats. It hears of a cancel in the reply. Each beat is a write to
// Temporal's database, so with more than 50 activities each beats less often, down to the slowest.
const (
	HeartbeatInterval = 500 * time.Millisecond
	slowestHeartbeat  = 2 * time.Second
	beatsPerSecond    = 100
)

// heart heartbeats for as long as an attempt runs, with what the attempt last said it waits for.
type heart struct {
	spent time.Duration
	last  atomic.Pointer[upgrade.Wait]
	stop  func()
}

func (a *Activities) startHeart(ctx context.Context) *heart {
	var earlier upgrade.Wait
	_ = activity.GetHeartbeatDetails(ctx, &earlier) // a first attempt has none
	h := &heart{spent: earlier.Waited.Std()}
	h.last.Store(&upgrade.Wait{Waited: earlier.Waited})

	stopped := make(chan struct{})
	h.stop = func() { close(stopped) }
	a.hearts.Add(1)
	go func() {
		defer a.hearts.Add(-1)
		// This goes on after ctx ends, because a machine's update does, and one slow heartbeat ends ctx.
		ctx := context.WithoutCancel(ctx)
		for {
			select {
			case <-stopped:
				return
			case <-time.After(min(max(HeartbeatInterval, time.Duration(a.hearts.Load())*time.Second/beatsPerSecond), slowestHeartbeat)):
				activity.RecordHeartbeat(ctx, *h.last.Load())
			}
		}
	}()
	return h
}

func (h *heart) waiter() wait.Waiter {
	return wait.Waiter{Spent: h.spent, Report: func(w upgrade.Wait) { h.last.Store(&w) }}
}

// classify tells Temporal whether to try again. It must come last, because only the outermost error is read.
func classify(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[*upgrade.Failure](err); ok {
		return temporal.NewNonRetryableApplicationError(err.Error(), string(failure.Cause), nil)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return temporal.NewApplicationError(err.Error(), "")
}
