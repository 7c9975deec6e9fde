package workflows_test

import (
	"cmp"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/workflows"
)

const (
	minute = time.Minute
	hour   = time.Hour
)

// friday is when every scene begins: at noon in Berlin, two days before the clocks go back.
var friday = time.Date(2026, time.October, 23, 10, 0, 0, 0, time.UTC)

// scene is one run of a workflow on a fake cluster. A drain takes 4 minutes and an update 6, so a node takes 10;
// every other activity takes no time. Keys are an activity's name, alone or followed by a node's: "Drain w2".
type scene struct {
	t       *testing.T
	env     *testsuite.TestWorkflowEnvironment
	began   time.Time
	cluster *fakeCluster
	request upgrade.Request

	takes map[string]time.Duration
	// lags is how long an activity takes that is still answered at once, since it waits for nothing.
	lags map[string]time.Duration
	// fails holds the errors of an activity's next attempts.
	fails map[string][]error
	calls []*call
}

// newScene has the workers w1, w2 and so on. The first is the canary, and goes alone.
func newScene(t *testing.T, workers, maxUnavailable int) *scene {
	cluster := &fakeCluster{policy: upgrade.DefaultPolicy(), provider: upgrade.Abilities{UpdateTimeout: upgrade.Duration(time.Hour)}}
	cluster.APIServers, cluster.policy.MaxUnavailable = []upgrade.Version{target}, upgrade.Amount{Value: maxUnavailable}
	cluster.add("w", upgrade.Worker, workers)
	return sceneOn(t, cluster)
}

func sceneOn(t *testing.T, cluster *fakeCluster) *scene {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	s := &scene{
		t: t, env: suite.NewTestWorkflowEnvironment(), cluster: cluster, request: upgrade.Request{Cluster: "prod", Version: target},
		takes: map[string]time.Duration{"Drain": 4 * minute, "UpdateMachine": 6 * minute, "ExtendSilence": longestTest, "WatchStuck": longestTest},
		fails: map[string][]error{},
	}
	s.env.SetStartTime(friday)
	s.began = s.env.Now()
	s.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: "refit/prod"})
	s.env.SetWorkerOptions(worker.Options{
		Interceptors:             []interceptor.WorkerInterceptor{&fakeWorker{scene: s}, workflows.Interceptor()},
		DeadlockDetectionTimeout: minute, // the default of a second trips on a busy machine
	})
	s.env.SetWorkflowRunTimeout(longestTest).SetTestTimeout(minute)
	workflows.Register(s.env)
	return s
}

func (s *scene) now() time.Duration { return s.env.Now().Sub(s.began) }

func (s *scene) durationOf(c *call) time.Duration {
	return cmp.Or(s.takes[c.name+" "+c.node], s.takes[c.name])
}

func (s *scene) errorOf(c *call) error {
	for _, key := range []string{c.name + " " + c.node, c.name} {
		if errs := s.fails[key]; len(errs) > 0 {
			s.fails[key] = errs[1:]
			return errs[0]
		}
	}
	return nil
}

// final is an error that an activity has classified as not worth another try.
func final(cause upgrade.Cause, message string) error {
	return temporal.NewNonRetryableApplicationError(message, string(cause), nil)
}

// at does something so long after the start, and fails the test if the workflow has closed by then.
func (s *scene) at(when time.Duration, do func()) {
	done := false
	s.env.RegisterDelayedCallback(func() { done = true; do() }, when)
	s.t.Cleanup(func() { require.True(s.t, done, "the workflow closed before %s", when) })
}

// signal sends signals that arrive together, as they do when no worker is running.
func (s *scene) signal(when time.Duration, names ...string) {
	s.at(when, func() {
		for _, name := range names[:len(names)-1] {
			s.env.SignalWorkflowSkippingWorkflowTask(name, nil)
		}
		s.env.SignalWorkflow(names[len(names)-1], nil)
	})
}

func (s *scene) skip(when time.Duration, node any) {
	s.at(when, func() { s.env.SignalWorkflow(upgrade.SignalSkip, node) })
}

// statusAt is filled in when that time comes.
func (s *scene) statusAt(when time.Duration) *upgrade.Status {
	var status upgrade.Status
	s.at(when, func() {
		answer, err := s.env.QueryWorkflow(upgrade.QueryStatus)
		require.NoError(s.t, err)
		require.NoError(s.t, answer.Get(&status))
	})
	return &status
}

// ends runs an upgrade, checks its outcome, and returns its result.
func (s *scene) ends(outcome upgrade.Outcome) upgrade.Status {
	s.t.Helper()
	s.env.ExecuteWorkflow(workflows.UpgradeCluster, s.request, nil)
	return s.ended(outcome)
}

func (s *scene) ended(outcome upgrade.Outcome) (status upgrade.Status) {
	s.t.Helper()
	err := s.env.GetWorkflowResult(&status)
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		err = cancelled.Details(&status)
	} else if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.HasDetails() {
		err = failed.Details(&status)
	}
	require.NoError(s.t, err)
	require.Equal(s.t, outcome, status.Outcome, status.Reason)
	return status
}

// errGaveUp is what an activity returns when an outage has lasted. It has no cause to branch on.
var errGaveUp = final("", "gave up after repeated errors: connection refused")
