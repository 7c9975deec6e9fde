// Package histories replays what the built programs once recorded. An upgrade may be running when its worker is
// replaced, so the workflows must still agree with these histories. If a change makes a replay fail, guard it
// with workflow.GetVersion. `make histories` adds a set in the next numbered folder, and the earlier ones stay.
package histories

import (
	"compress/gzip"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/workflows"
)

var recordings = []string{
	"cluster-completed", "cluster-cancelled", "cluster-failed",
	"node-upgraded", "node-given-back", "node-broken",
	"cluster-unattended", "node-gated",
	"plan", "cleanup", "list-clusters",
	"cluster-replaced", "node-replaced", "node-surged", "node-rolled-back", "adoption", "plan-adoption",
	"cluster-staged", "cluster-platform", "cluster-continuing", "cluster-continued",
}

// latestSet is the number of the last folder in testdata.
var latestSet = func() int {
	sets, _ := os.ReadDir("testdata") // with none, the tests fail on the first file
	return len(sets)
}()

func pathOf(set int, name string) string {
	return filepath.Join("testdata", strconv.Itoa(set), name+".json.gz")
}

func read(t *testing.T, path string) *history.History {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	recorded, err := client.HistoryFromJSON(unzipped, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return recorded
}

func replay(t *testing.T, recorded *history.History) error {
	t.Helper()
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		Interceptors:             []interceptor.WorkerInterceptor{workflows.Interceptor()},
		DisableDeadlockDetection: true, // it trips on a busy machine
	})
	require.NoError(t, err)
	workflows.Register(replayer)
	started := recorded.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes()
	return replayer.ReplayWorkflowHistoryWithOptions(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), recorded,
		worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: started.GetWorkflowId(), RunID: started.GetOriginalExecutionRunId()}})
}

func TestTheWorkflowsStillAgreeWithRecordedHistories(t *testing.T) {
	for _, name := range recordings {
		assert.FileExists(t, pathOf(latestSet, name))
	}
	paths, err := filepath.Glob(filepath.Join("testdata", "*", "*"))
	require.NoError(t, err)
	for _, path := range paths {
		t.Run(path, func(t *testing.T) { assert.NoError(t, replay(t, read(t, path))) })
	}
}

func TestAReplayNoticesAStepThatDiffers(t *testing.T) {
	recorded := read(t, pathOf(latestSet, "node-upgraded"))
	for _, event := range recorded.GetEvents() {
		if activity := event.GetActivityTaskScheduledEventAttributes().GetActivityType(); activity.GetName() == "Drain" {
			activity.Name = "Evict"
		}
	}
	assert.ErrorContains(t, replay(t, recorded), "nondeterministic")
}
