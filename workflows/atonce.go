package workflows

import (
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

type atOnceKey struct{}

// atOnce is for an activity that seldom has to wait. It is first tried as a local activity, which costs Temporal no
// commit. If that would wait, or fails, it is run as usual, so that every wait and every error shows in the UI.
//
// A crash repeats all the steps that were taken at once since the last commit, and not only the latest. So none of them
// may do what an earlier one cannot follow, as an eviction would for the cordon's list of pods.
func atOnce(ctx workflow.Context) workflow.Context { return workflow.WithValue(ctx, atOnceKey{}, true) }

// stretch is the workflow task in which steps are being taken at once.
type stretch struct {
	historyLength int
	// By end its steps must be over. After that only a commit shows that no other worker has the workflow by now.
	end time.Time
	// blind is how long they have taken, in which no order could arrive.
	blind time.Duration
}

type stretchKey struct{}

func stretchOf(ctx workflow.Context) *stretch {
	s := ctx.Value(stretchKey{}).(*stretch)
	if length := workflow.GetInfo(ctx).GetCurrentHistoryLength(); s.end.IsZero() || length != s.historyLength {
		*s = stretch{historyLength: length, end: workflow.Now(ctx).Add(longestStretch)}
	}
	return s
}

// tryAtOnce returns nil if the activity has to be run as usual.
func tryAtOnce(ctx workflow.Context, activity string, args []any) (answer *upgrade.Answer) {
	if ctx.Value(atOnceKey{}) == nil || ctx.Err() != nil {
		return nil
	}
	if s, began := stretchOf(ctx), workflow.Now(ctx); began.Before(s.end) {
		ctx := local(uncancellable(ctx), s.end.Sub(began), activitySummary(activity, args))
		_ = workflow.ExecuteLocalActivity(ctx, activity, args...).Get(ctx, &answer) // an error is no answer
		s.blind += workflow.Now(ctx).Sub(began)
	}
	return answer
}

// hearOrders comes before what a pause, a skip or a cancel should have prevented. If the steps were slow, it ends the task.
func hearOrders(ctx workflow.Context) error {
	if stretchOf(ctx).blind <= longestBlindness {
		return nil
	}
	return sleepUntil(ctx, workflow.Now(ctx).Add(time.Millisecond), "any new orders", func() bool { return false })
}

// answered is the future of an activity that need not be run.
func answered(ctx workflow.Context, answer upgrade.Answer) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	switch {
	case answer.Interrupted:
		settable.SetError(errWorkerDied)
	case answer.Failure != nil:
		settable.SetError(asError(answer.Failure))
	default:
		//workflowcheck:ignore // it takes encoding/json to be random
		settable.Set(converter.GetDefaultDataConverter().ToPayloads(answer.Result))
	}
	return future
}
