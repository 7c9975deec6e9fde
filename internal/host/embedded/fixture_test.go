package embedded_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/host/embedded"
	"github.com/refit-project/refit/internal/host/logging"
)

const (
	taskQueue = "test"
	patience  = 30 * time.Second
)

func start(t *testing.T, opts embedded.Options) *embedded.Server {
	t.Helper()
	server, err := embedded.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	return server
}

func dial(t *testing.T, address string) client.Client {
	t.Helper()
	c, err := client.Dial(client.Options{HostPort: address, Logger: logging.Temporal(zap.NewNop())})
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func work(t *testing.T, c client.Client) (stop func()) {
	t.Helper()
	w := worker.New(c, taskQueue, worker.Options{})
	w.RegisterWorkflow(echo)
	w.RegisterWorkflow(naps)
	w.RegisterWorkflow(retry)
	w.RegisterActivity(failOnce)
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)
	return w.Stop
}

func execute(t *testing.T, c client.Client, id string, fn any) client.WorkflowRun {
	t.Helper()
	run, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: taskQueue}, fn)
	require.NoError(t, err)
	return run
}

func result[T any](t *testing.T, run client.WorkflowRun) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var value T
	require.NoError(t, run.Get(ctx, &value))
	return value
}

// echo answers the query "state" until it gets the signal "say", and returns what was said.
func echo(ctx workflow.Context) (string, error) {
	err := workflow.SetQueryHandler(ctx, "state", func() (string, error) { return "listening", nil })
	if err != nil {
		return "", err
	}
	var said string
	workflow.GetSignalChannel(ctx, "say").Receive(ctx, &said)
	return said, nil
}

// naps returns the shortest of several 100 ms sleeps, which a busy machine affects least.
func naps(ctx workflow.Context) (time.Duration, error) {
	shortest := time.Hour
	for range 5 {
		began := workflow.Now(ctx)
		if err := workflow.Sleep(ctx, 100*time.Millisecond); err != nil {
			return 0, err
		}
		shortest = min(shortest, workflow.Now(ctx).Sub(began))
	}
	return shortest, nil
}

// retry returns how long an activity took that is retried once, after a second.
func retry(ctx workflow.Context) (time.Duration, error) {
	began := workflow.Now(ctx)
	err := workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, patience), failOnce).Get(ctx, nil)
	return workflow.Now(ctx).Sub(began), err
}

func failOnce(ctx context.Context) error {
	if activity.GetInfo(ctx).Attempt == 1 {
		return errors.New("not yet")
	}
	return nil
}
