package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// beginning is what the first event of an upgrade's history says.
type beginning struct {
	request upgrade.Request
	// as is set if it is an adoption.
	as    string
	order upgrade.Order
}

func (u *Upgrade) beginning(ctx context.Context) (b beginning, err error) {
	page, err := u.client.temporal.WorkflowService().GetWorkflowExecutionHistory(ctx, &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: u.client.namespace, Execution: &common.WorkflowExecution{WorkflowId: u.workflowID(), RunId: u.ID}, MaximumPageSize: 1,
	})
	if err != nil {
		return b, fmt.Errorf("reading the start of upgrade %s: %w", u.ID, err)
	}
	event := page.GetHistory().GetEvents()[0]
	started := event.GetWorkflowExecutionStartedEventAttributes()
	if started.GetWorkflowType().GetName() == upgrade.WorkflowAdoptCluster {
		var adoption upgrade.AdoptRequest
		decode(started.GetInput(), &adoption)
		b.request, b.as = upgrade.Request{Cluster: adoption.Cluster, Origin: adoption.Origin}, adoption.As
	} else {
		decode(started.GetInput(), &b.request)
	}
	b.order = upgrade.Order{Time: event.GetEventTime().AsTime(), Action: upgrade.ActionStart, Origin: b.request.Origin}
	b.order.By = cmp.Or(b.order.By, started.GetIdentity())
	return b, nil
}

// bestStatus makes do with the request where the upgrade left no result, or no worker answers for it.
func (u *Upgrade) bestStatus(ctx context.Context, began beginning) (upgrade.Status, error) {
	status, _, err := u.outline(ctx, brief)
	if errors.Is(err, errNoAnswer) {
		status, err = upgrade.Status{Cluster: u.Cluster, UpgradeID: u.ID}, nil
	}
	status.Version, status.As = cmp.Or(status.Version, began.request.Version), cmp.Or(status.As, began.as)
	status.StartedAt, status.EndedAt = began.order.Time, cmp.Or(status.EndedAt, u.closedAt)
	return status, err
}
