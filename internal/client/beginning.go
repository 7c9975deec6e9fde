package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/refit-project/refit/internal/upgrade"
)

// beginning is what the first event of an upgrade's history says.
type beginning struct {
	// runID is the first run, unless its retention has ended.
	runID   string
	request upgrade.Request
	// as is set if it is an adoption.
	as    string
	order upgrade.Order
}

func (u *Upgrade) history(ctx context.Context, runID string) client.HistoryEventIterator {
	return u.client.temporal.GetWorkflowHistory(ctx, u.workflowID(), runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
}

func (u *Upgrade) firstEvent(ctx context.Context, runID string) (*history.HistoryEvent, error) {
	if events := u.history(ctx, runID); events.HasNext() {
		return events.Next()
	}
	return nil, errors.New("its history is empty")
}

func (u *Upgrade) beginning(ctx context.Context) (beginning, error) {
	b := beginning{runID: u.ID}
	event, err := u.firstEvent(ctx, b.runID)
	if isNotFound(err) {
		b.runID = u.foundRun
		event, err = u.firstEvent(ctx, b.runID)
	}
	if err != nil {
		return b, fmt.Errorf("reading the start of upgrade %s: %w", u.ID, err)
	}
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
	if status.StartedAt.IsZero() || began.order.Time.Before(status.StartedAt) {
		status.StartedAt = began.order.Time
	}
	status.EndedAt = cmp.Or(status.EndedAt, u.closedAt)
	return status, err
}
