package workflows_test

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// The activities are faked in an interceptor, so that they take time on the workflow's clock and tests are exact.
// The SDK's own stand-in for a server also ignores WaitForCancellation, and retries timeouts that a server would not.

const (
	// stopTime is how long a fake activity takes to hear of a cancel.
	stopTime = 5 * time.Second
	// longestTest ends a workflow that is stuck.
	longestTest = 1000 * time.Hour
)

// errWorkerDied is what becomes of an attempt whose worker is killed.
var errWorkerDied = temporal.NewTimeoutError(enums.TIMEOUT_TYPE_HEARTBEAT, nil)

// call is one attempt of an activity.
type call struct {
	name, node   string
	args         []any
	began, ended time.Duration
	atOnce       bool
}

func (c *call) is(key string) bool { return key == c.name || key == c.name+" "+c.node }

type fakeWorker struct {
	interceptor.WorkerInterceptorBase
	*scene
}

func (w *fakeWorker) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &inbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, w.scene}
}

type inbound struct {
	interceptor.WorkflowInboundInterceptorBase
	*scene
}

func (in *inbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return in.Next.Init(&outbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, in.scene})
}

type outbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	*scene
}

func (out *outbound) ExecuteActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	future, settable := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		result, err := out.withRetries(ctx, name, args)
		if err == nil {
			result, err = converter.GetDefaultDataConverter().ToPayloads(result)
		}
		settable.Set(result, err)
	})
	return future
}

// ExecuteLocalActivity answers for an activity that takes no time, and is not about to fail.
func (out *outbound) ExecuteLocalActivity(ctx workflow.Context, name string, args ...any) workflow.Future {
	var answer *upgrade.Answer
	if c := out.callOf(name, args); out.durationOf(c) == 0 && len(out.fails[name])+len(out.fails[name+" "+c.node]) == 0 {
		out.calls, c.ended, c.atOnce = append(out.calls, c), c.began, true
		result, err := json.Marshal(out.cluster.do(c))
		require.NoError(out.t, err)
		answer = &upgrade.Answer{Activity: name, Result: result}
		require.NoError(out.t, workflow.Sleep(ctx, out.lags[name]))
	}
	future, settable := workflow.NewFuture(ctx)
	settable.Set(converter.GetDefaultDataConverter().ToPayloads(answer))
	return future
}

func (s *scene) withRetries(ctx workflow.Context, name string, args []any) (any, error) {
	policy := workflow.GetActivityOptions(ctx).RetryPolicy
	failures := temporal.GetDefaultFailureConverter()
	for attempt := int32(1); ctx.Err() == nil; attempt++ {
		result, err := s.attempt(ctx, name, args)
		if err == nil || temporal.IsCanceledError(err) {
			return result, err
		}
		cause, state := failures.ErrorToFailure(err), enums.RETRY_STATE_NON_RETRYABLE_FAILURE
		final := cause.GetApplicationFailureInfo().GetNonRetryable() ||
			temporal.IsTimeoutError(err) && slices.Contains(policy.NonRetryableErrorTypes, "TemporalTimeout:Heartbeat")
		if !final && attempt == policy.MaximumAttempts {
			final, state = true, enums.RETRY_STATE_MAXIMUM_ATTEMPTS_REACHED
		}
		if final {
			info := &failure.Failure_ActivityFailureInfo{ActivityFailureInfo: &failure.ActivityFailureInfo{RetryState: state}}
			return nil, failures.FailureToError(&failure.Failure{Message: "activity error", Cause: cause, FailureInfo: info})
		}
		_ = workflow.Sleep(ctx, policy.InitialInterval) // a cancel ends the loop
	}
	return nil, ctx.Err()
}

func (s *scene) callOf(name string, args []any) *call {
	c := &call{name: name, args: args, began: s.now()}
	if job, ok := args[0].(upgrade.NodeJob); ok {
		c.node = job.Node.Name
	}
	return c
}

func (s *scene) attempt(ctx workflow.Context, name string, args []any) (any, error) {
	c := s.callOf(name, args)
	s.calls = append(s.calls, c)
	defer func() { c.ended = s.now() }()

	if err := workflow.Sleep(ctx, s.durationOf(c)); err != nil {
		if workflow.GetActivityOptions(ctx).WaitForCancellation {
			stopping, _ := workflow.NewDisconnectedContext(ctx)
			_ = workflow.Sleep(stopping, stopTime)
		}
		return nil, err
	}
	if err := s.errorOf(c); err != nil {
		return nil, err
	}
	return s.cluster.do(c), nil
}
