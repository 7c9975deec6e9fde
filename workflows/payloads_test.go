package workflows_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

// longName begins a node's name that is as long as a cloud's.
const longName = "gke-production-europe-west1-general-purpose-5f1d2c3b-node"

// halfAPayload is half of what Temporal allows.
const halfAPayload = 1 << 20

func sizeOf[T any](t *testing.T, payload T) int {
	encoded, err := json.Marshal(payload)
	require.NoError(t, err)
	return len(encoded)
}

func TestAResultNamesSomeOfThousandsOfNodesAndCountsTheRest(t *testing.T) {
	s := newScene(t, 0, 1)
	s.cluster.add(longName, upgrade.Worker, 5000)
	for i := range s.cluster.Machines {
		s.cluster.Machines[i].Cordoned, s.cluster.Machines[i].CordonedByOther = true, true
	}
	status := s.ends(upgrade.Incomplete)
	assert.Equal(t, "5000 nodes left without the update", status.Reason)
	assert.Equal(t, []int{500, 4500}, []int{len(status.LeftAlone), status.MoreLeftAlone})
	assert.Less(t, sizeOf(t, status), 100<<10)

	var shown strings.Builder
	terminal.Status(&shown, status, s.env.Now())
	assert.Contains(t, shown.String(), "and 4980 more")
	assert.Less(t, strings.Count(shown.String(), "\n"), 30)
}

func TestWordyFailuresAndTooManySkipsFitInAPayload(t *testing.T) {
	s := newScene(t, 0, 100)
	s.cluster.add(longName, upgrade.Worker, 120)
	s.cluster.policy.OnFailure = upgrade.PauseRun
	for i := 2; i <= 120; i++ {
		s.fails[fmt.Sprint("UpdateMachine ", longName, i)] = []error{final(upgrade.UpdateFailed, strings.Repeat("output ", 600)+"disk full")}
	}
	s.at(hour, func() {
		for i := range 800 {
			s.env.SignalWorkflowSkippingWorkflowTask(upgrade.SignalSkip, fmt.Sprint(longName, "-gone-", i))
		}
		s.env.SignalWorkflow(upgrade.SignalSkip, strings.Repeat("x", halfAPayload))
	})
	failed, skipped := s.statusAt(30*minute), s.statusAt(2*hour)
	s.fillHistory(3 * hour)
	s.continues()

	require.Len(t, failed.Failed, 100)
	assert.Regexp(t, `^update: output .*disk full$`, failed.Failed[99].Reason)
	assert.LessOrEqual(t, len(failed.Failed[99].Reason), 200)
	assert.Less(t, sizeOf(t, failed), halfAPayload/2)
	assert.Contains(t, skipped.Events[100].Text, "not skipped, because the limit is 500 nodes")
	assert.Contains(t, skipped.Events[199].Text, "not a node's name")
	continued, _ := errors.AsType[*workflow.ContinueAsNewError](s.env.GetWorkflowError())
	assert.Less(t, continued.Input.Size(), halfAPayload/4)
	for _, c := range s.callsOf("Notify") {
		assert.Less(t, sizeOf(t, c.args[0]), 3<<10)
	}
}
