package activities

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestATryAtOnceAnswersOnlyIfItsWorkerMayActAndItNeedNotWait(t *testing.T) {
	for name, c := range map[string]struct {
		onlyReads, frozen bool
		waitingFor        string
		failure           error
		looks, answers    bool
	}{
		"done at once":     {looks: true, answers: true},
		"would wait":       {waitingFor: "the node", looks: true},
		"fails":            {failure: errors.New("connection refused"), looks: true},
		"only reads":       {onlyReads: true},
		"has a stale task": {frozen: true},
	} {
		t.Run(name, func(t *testing.T) {
			var answer *upgrade.Answer
			looked, deadline := false, time.Now().Add(time.Hour)
			if c.frozen {
				deadline = time.Now()
			}
			step := func(ctx context.Context) error {
				return new(Activities).attempt(ctx, func(try *attempt) error {
					return try.until(ctx, "", nil, hour, func(context.Context, time.Duration) (string, error) {
						looked = true
						return c.waitingFor, c.failure
					})
				})
			}
			var suite testsuite.WorkflowTestSuite
			suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
			env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute)
			env.SetWorkerOptions(worker.Options{
				Interceptors:             []interceptor.WorkerInterceptor{&withDeadline{at: deadline}, AtOnce(func() bool { return !c.onlyReads })},
				DeadlockDetectionTimeout: time.Minute,
			})
			env.ExecuteWorkflow(func(ctx workflow.Context) error {
				ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: time.Hour})
				return workflow.ExecuteLocalActivity(ctx, step).Get(ctx, &answer)
			})
			require.NoError(t, env.GetWorkflowError())
			assert.Equal(t, c.looks, looked, "looked")
			assert.Equal(t, c.answers, answer != nil, "answered")
		})
	}
}

// withDeadline sets the header as a workflow would have.
type withDeadline struct {
	interceptor.WorkerInterceptorBase
	at time.Time
}

func (w *withDeadline) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &stamped{interceptor.ActivityInboundInterceptorBase{Next: next}, w.at}
}

type stamped struct {
	interceptor.ActivityInboundInterceptorBase
	at time.Time
}

func (s *stamped) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	interceptor.Header(ctx)[DeadlineKey] = &common.Payload{Data: []byte(strconv.FormatInt(s.at.UnixMilli(), 10))}
	return s.Next.ExecuteActivity(ctx, in)
}
