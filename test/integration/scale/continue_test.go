//go:build integration

package scale

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
)

func TestAnUpgradeIsFollowedAndSteeredAcrossTheRunsThatItContinuesAs(t *testing.T) {
	r := rig.New(t, 5)
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})
	temporal, workflowID := r.Worker.Dial(), upgrade.WorkflowIDPrefix+rig.Name
	currentRun := func() string {
		description, err := temporal.DescribeWorkflowExecution(t.Context(), workflowID, "")
		r.Must(err)
		return description.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	}
	// The last signal takes the history past 20 MiB. Each is handled before the next, since Temporal buffers only 2 MiB.
	fillHistory := func() {
		for range 11 {
			r.Must(temporal.SignalWorkflow(t.Context(), workflowID, "", "padding", strings.Repeat("x", 1_950_000)))
			r.Status()
		}
	}

	r.Upgrade("--detach").Exits(0)
	watch := r.Refit("watch", rig.Name)
	inFlight := hold.Await(2)
	first := currentRun()

	fillHistory()
	r.Refit("pause", rig.Name).Exits(0)
	r.Refit("skip", rig.Name, "w5").Exits(0)
	assert.Len(t, r.Status().InFlight, 2)
	assert.Equal(t, first, currentRun(), "it waits for the nodes in flight")

	hold.Release()
	r.Await("a second run", func() bool { return currentRun() != first })
	second, status := currentRun(), r.Status()
	assert.Equal(t, first, status.UpgradeID)
	assert.True(t, status.Paused)
	assert.Equal(t, 3, status.Done)

	fillHistory()
	r.Await("a third run, with no end to the pause", func() bool { return currentRun() != second })
	assert.True(t, r.Status().Paused)
	assert.ElementsMatch(t, append(inFlight, "w1"), r.Record().UpdatedNodes())

	r.Refit("resume", rig.Name).Exits(0)
	output := watch.Exits(5)
	for _, once := range []string{"v1.34.3 started", "w2: upgraded", "w3: upgraded", "v1.34.3 resumed", "w4: upgraded", "4 nodes upgraded", "w5 was left alone"} {
		assert.Equal(t, 1, strings.Count(output, once), "%q in:\n%s", once, output)
	}
	assert.Equal(t, 22, strings.Count(output, "ignored the unknown signal"), "no signal was lost")
	assert.NotContains(t, output, "lost touch")
	assert.Equal(t, upgrade.Incomplete, r.Status().Outcome)
	assert.Len(t, r.Record().Updates, 4)
	r.KeptPromises(2)

	report := r.Report("--id", second)
	assert.Equal(t, first, report.Status.UpgradeID)
	assert.Len(t, report.Nodes, 4, "the report reads every run")
	r.Await("one row in the list", func() bool { return len(r.List()) == 1 })

	_, err := temporal.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &common.WorkflowExecution{WorkflowId: workflowID, RunId: first},
	})
	r.Must(err)
	r.Await("the first run to be gone, as at the end of its retention", func() bool { return r.Report().Partial })
	assert.Equal(t, upgrade.Incomplete, r.Status().Outcome)
	assert.Equal(t, first, r.List()[0].UpgradeID)
}
