package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporalclient "go.temporal.io/sdk/client"

	"github.com/refit-project/refit/internal/client"
	"github.com/refit-project/refit/internal/upgrade"
)

// closedRuns is a Temporal whose latest run has completed.
type closedRuns struct {
	temporalclient.Client
	latest  string
	readErr error
	reads   []string
}

func (c *closedRuns) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: &workflow.WorkflowExecutionInfo{
		Execution: &common.WorkflowExecution{RunId: c.latest}, Status: enums.WORKFLOW_EXECUTION_STATUS_COMPLETED,
	}}, nil
}

func (c *closedRuns) GetWorkflow(_ context.Context, _, runID string) temporalclient.WorkflowRun {
	c.reads = append(c.reads, runID)
	return closedRun{id: runID, err: c.readErr}
}

type closedRun struct {
	temporalclient.WorkflowRun
	id  string
	err error
}

func (r closedRun) Get(_ context.Context, result any) error {
	*result.(*upgrade.Status) = upgrade.Status{UpgradeID: r.id, EndedAt: time.Now()}
	return r.err
}

func TestAResultIsRememberedUntilThereIsANewerRunAndAnErrorIsNot(t *testing.T) {
	temporal := &closedRuns{readErr: errors.New("busy"), latest: "a"}
	records := client.NewRecords(temporal)
	_, err := records.Latest(t.Context(), "prod")
	require.ErrorIs(t, err, temporal.readErr)

	temporal.readErr, temporal.reads = nil, nil
	for _, temporal.latest = range []string{"a", "a", "b", "b"} {
		record, err := records.Latest(t.Context(), "prod")
		require.NoError(t, err)
		assert.Equal(t, temporal.latest, record.UpgradeID)
	}
	assert.Equal(t, []string{"a", "b"}, temporal.reads)
}
