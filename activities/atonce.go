package activities

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/refit-project/refit/internal/upgrade"
)

const (
	// briefWait is how long a step that is tried at once may wait, as for a watch to show what has just happened.
	briefWait = 200 * time.Millisecond
	// TimeToStop is the part of such a try's timeout that is kept for it to return in, so that it does not run on beside its repeat.
	TimeToStop = 2 * time.Second
	// DeadlineKey is the header with a try's deadline, in Unix milliseconds. It counts from when Temporal handed out the
	// task, and the timeout only from when the worker got to it, which one that was frozen does after another has.
	DeadlineKey = "deadline"
)

// AtOnce serves the workflows' local activities, which are tries at ordinary ones. Each returns an Answer, or none if it
// would wait or has failed. A process that only reads runs workflow tasks too, and tries nothing until it is working.
func AtOnce(working func() bool) interceptor.WorkerInterceptor { return &atOnce{working: working} }

type atOnce struct {
	interceptor.WorkerInterceptorBase
	working func() bool
}

func (a *atOnce) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &trial{interceptor.ActivityInboundInterceptorBase{Next: next}, a.working}
}

type trial struct {
	interceptor.ActivityInboundInterceptorBase
	working func() bool
}

type impatienceKey struct{}

func (t *trial) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	if !info.IsLocalActivity {
		return t.Next.ExecuteActivity(ctx, in)
	}
	var answer *upgrade.Answer
	deadline, _ := strconv.ParseInt(string(interceptor.Header(ctx)[DeadlineKey].GetData()), 10, 64) // with none, it is long past
	left := min(time.Until(time.UnixMilli(deadline)), info.StartToCloseTimeout-TimeToStop)
	if left <= 0 || !t.working() {
		return answer, nil
	}
	ctx, giveUp := context.WithTimeout(ctx, left)
	defer giveUp()
	result, err := t.Next.ExecuteActivity(context.WithValue(ctx, impatienceKey{}, giveUp), in)
	if err == nil {
		answer = &upgrade.Answer{Activity: info.ActivityType.Name}
		answer.Result, err = json.Marshal(result)
		return answer, err
	}
	return answer, nil
}

// impatience returns what a try calls whenever it finds that it has to wait. It is nil in an ordinary activity.
func impatience(ctx context.Context) func() {
	giveUp, trying := ctx.Value(impatienceKey{}).(context.CancelFunc)
	if !trying {
		return nil
	}
	return func() { time.AfterFunc(briefWait, giveUp) }
}
