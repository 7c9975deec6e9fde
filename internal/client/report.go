package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/refit-project/refit/internal/upgrade"
)

// Report reads the upgrade's whole history. It needs no worker, though without one the status of an open upgrade is bare.
func (u *Upgrade) Report(ctx context.Context) (upgrade.Report, error) {
	began, err := u.beginning(ctx)
	if err != nil {
		return upgrade.Report{}, err
	}
	r := &reader{Report: upgrade.Report{Request: began.request, Orders: []upgrade.Order{began.order}, Partial: began.runID != u.ID}}
	if r.Status, err = u.bestStatus(ctx, began); err != nil {
		return upgrade.Report{}, err
	}
	r.Orders[0].Time = r.Status.StartedAt
	for runID := began.runID; runID != ""; {
		if runID, err = r.readRun(ctx, u, runID); err != nil {
			return upgrade.Report{}, fmt.Errorf("reading the history of upgrade %s: %w", u.ID, err)
		}
	}
	r.endRolling(len(r.Status.InFlight) > 0 || r.Status.State() == upgrade.Unanswered)
	slices.SortStableFunc(r.Nodes, func(a, b upgrade.NodeTurn) int { return a.StartedAt.Compare(b.StartedAt) })
	r.noteWaived(r.Status.Findings)
	if r.Status.PhaseTimes == nil {
		r.countTurns()
	}
	r.TimePaused = r.Status.TimePaused(time.Now())
	return r.Report, nil
}

// countTurns fills in a bare status from the nodes' turns.
func (r *reader) countTurns() {
	for _, turn := range r.Nodes {
		if turn.Ending == upgrade.NodeUpgraded {
			r.Status.Done++
		}
		for _, step := range turn.Steps {
			r.Status.StepTimes.Add(step.Name, step.Total.Std())
		}
	}
}

func (r *reader) noteWaived(findings []upgrade.Finding) {
	for _, finding := range findings {
		same := func(other upgrade.Finding) bool { return reflect.DeepEqual(finding, other) }
		if finding.WaivedBy != "" && !slices.ContainsFunc(r.Waived, same) {
			r.Waived = append(r.Waived, finding)
		}
	}
}

// reader fills in a report from the events of an upgrade's runs.
type reader struct {
	upgrade.Report
	// nodes and stages find a turn by the event that began it.
	nodes, stages map[int64]int
	prechecks     map[int64]bool
	// watches are the looks at the nodes of the latest stage, and rolling the turns that they have not seen end.
	watches map[int64]bool
	stage   upgrade.Stage
	rolling upgrade.Rolling
}

// readRun returns the run that this one continued as, if any.
func (r *reader) readRun(ctx context.Context, u *Upgrade, runID string) (next string, err error) {
	r.nodes, r.stages, r.prechecks, r.watches = map[int64]int{}, map[int64]int{}, map[int64]bool{}, map[int64]bool{}
	for events := u.history(ctx, runID); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return "", err
		}
		r.readOrder(event)
		r.readNode(event)
		r.readStage(event)
		r.readMoves(event)
		r.readPrecheck(event)
		next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
	}
	return next, nil
}

// readOrder takes Temporal's word for who it was, where the order itself does not say.
func (r *reader) readOrder(event *history.HistoryEvent) {
	var order upgrade.Order
	if signal := event.GetWorkflowExecutionSignaledEventAttributes(); signal != nil {
		var first, second json.RawMessage
		decode(signal.GetInput(), &first, &second)
		order = upgrade.OrderOf(signal.GetSignalName(), first, second)
		order.By = cmp.Or(order.By, signal.GetIdentity())
	} else if cancel := event.GetWorkflowExecutionCancelRequestedEventAttributes(); cancel != nil {
		order = upgrade.Order{Action: upgrade.SignalCancel, Origin: upgrade.Origin{By: cancel.GetIdentity(), Reason: cancel.GetCause()}}
	} else if end := event.GetWorkflowExecutionTerminatedEventAttributes(); end != nil {
		order = upgrade.Order{Action: upgrade.ActionTerminate, Origin: upgrade.Origin{By: end.GetIdentity(), Reason: end.GetReason()}}
		r.Status.EndedAt = event.GetEventTime().AsTime()
		for _, i := range r.nodes {
			r.Nodes[i].Ending = upgrade.NodeUnknown
		}
	} else {
		return
	}
	order.Time = event.GetEventTime().AsTime()
	r.Orders = append(r.Orders, order)
}

func (r *reader) readNode(event *history.HistoryEvent) {
	at := event.GetEventTime().AsTime()
	end := func(began int64, ending upgrade.Ending, details *common.Payloads, notes ...string) {
		var result upgrade.NodeResult
		if decode(details, &result); result.Upgraded {
			ending = upgrade.NodeUpgraded
		}
		turn := &r.Nodes[r.nodes[began]]
		turn.EndedAt, turn.Ending, turn.Steps, turn.Notes = at, ending, result.Steps, slices.Concat(result.Notes, notes)
		delete(r.nodes, began)
	}
	if child := event.GetStartChildWorkflowExecutionInitiatedEventAttributes(); child != nil {
		var job struct{ Node upgrade.NodeTurn }
		decode(child.GetInput(), &job)
		job.Node.StartedAt, job.Node.Ending = at, upgrade.NodeInFlight
		r.nodes[event.GetEventId()], r.Nodes = len(r.Nodes), append(r.Nodes, job.Node)
	} else if child := event.GetChildWorkflowExecutionCompletedEventAttributes(); child != nil {
		end(child.GetInitiatedEventId(), upgrade.NodeGivenBack, child.GetResult())
	} else if child := event.GetChildWorkflowExecutionCanceledEventAttributes(); child != nil {
		end(child.GetInitiatedEventId(), upgrade.NodeGivenBack, child.GetDetails())
	} else if child := event.GetChildWorkflowExecutionFailedEventAttributes(); child != nil {
		end(child.GetInitiatedEventId(), upgrade.NodeFailed, child.GetFailure().GetApplicationFailureInfo().GetDetails(), child.GetFailure().GetMessage())
	} else if child := event.GetChildWorkflowExecutionTerminatedEventAttributes(); child != nil {
		end(child.GetInitiatedEventId(), upgrade.NodeFailed, nil, "its workflow was terminated")
	} else if child := event.GetStartChildWorkflowExecutionFailedEventAttributes(); child != nil {
		end(child.GetInitiatedEventId(), upgrade.NodeFailed, nil, "its workflow could not be started")
	}
}

// readPrecheck looks at each, since the status has only the findings of the latest maintenance window.
func (r *reader) readPrecheck(event *history.HistoryEvent) {
	if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "Precheck" {
		r.prechecks[event.GetEventId()] = true
	}
	if done := event.GetActivityTaskCompletedEventAttributes(); r.prechecks[done.GetScheduledEventId()] {
		var plan upgrade.Plan
		decode(done.GetResult(), &plan)
		r.noteWaived(plan.Findings)
	}
}

// decode leaves what it cannot read empty. Anyone may have sent the payloads, and the rest of the record still stands.
func decode(payloads *common.Payloads, into ...any) {
	_ = converter.GetDefaultDataConverter().FromPayloads(payloads, into...)
}
