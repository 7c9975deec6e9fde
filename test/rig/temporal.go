package rig

import (
	"log/slog"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"

	"github.com/refit-project/refit/internal/upgrade"
)

// Dial connects to this worker's Temporal, until the test ends.
func (w *Worker) Dial() client.Client {
	t := w.rig.tb()
	t.Helper()
	temporal, err := client.DialContext(t.Context(), client.Options{HostPort: w.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	w.rig.Must(err)
	t.Cleanup(temporal.Close)
	return temporal
}

// PendingWait is what the Temporal UI shows a running workflow of the type to be waiting for, or "".
func (w *Worker) PendingWait(workflowType string) string {
	r, ctx := w.rig, w.rig.tb().Context()
	r.tb().Helper()
	temporal := w.Dial()
	running, err := temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{
		Query: "ExecutionStatus = 'Running' AND WorkflowType = '" + workflowType + "'",
	})
	r.Must(err)
	var wait upgrade.Wait
	for _, info := range running.GetExecutions() {
		description, err := temporal.DescribeWorkflowExecution(ctx, info.GetExecution().GetWorkflowId(), "")
		r.Must(err)
		for _, activity := range description.GetPendingActivities() {
			r.Must(converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &wait))
		}
	}
	return wait.WaitingFor
}
