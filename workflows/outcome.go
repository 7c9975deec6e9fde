package workflows

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// conclude turns the runbook's error, or the lack of one, into an outcome and advice.
func (u *clusterUpgrade) conclude(ctx workflow.Context, err error) {
	set := func(outcome upgrade.Outcome, reason, next string) {
		u.Status.Outcome, u.Status.Reason, u.Status.Next = outcome, reason, next
	}
	const again = "Fix the cause, and run the same command again: it takes any broken node first, and finishes the job."
	switch cause := causeOf(err); {
	case u.Status.WindowBreached:
		set(upgrade.Failed, u.Status.Reason, "No node was changed. Clear the cause, and run the same command again.")
	case errors.Is(err, errNodesFailed), err == nil && len(u.Failures) > 0:
		set(upgrade.Failed, u.describeFailures(), again)
	case err != nil && ctx.Err() != nil:
		reason := u.describeFailures()
		if reason == "" && !temporal.IsCanceledError(err) { // what had begun ran on, and then failed
			reason = describe(err)
		}
		set(upgrade.Cancelled, reason, "Run the same command again to finish the job.")
	case len(u.Failures) > 0:
		set(upgrade.Failed, u.describeFailures()+"; then "+describe(err), again)
	case errors.Is(err, errBlocked):
		set(upgrade.Refused, upgrade.Blockers(u.Status.Findings), "Nothing was changed. Clear or waive the blockers, and run the same command again.")
	case cause == upgrade.BadRequest, cause == upgrade.Locked:
		set(upgrade.Refused, describe(err), "Nothing was changed.")
	case err != nil:
		set(upgrade.Failed, describe(err), again)
	case len(u.Status.LeftAlone) > 0:
		set(upgrade.Incomplete, upgrade.Count(len(u.Status.LeftAlone)+u.Status.MoreLeftAlone, "node")+" left without the update",
			"Remove the cause and run the same command again, or upgrade them by other means. --node takes a node that is only NotReady, cordoned or newer as it is.")
	default:
		set(upgrade.Completed, "", "")
	}
}

func (u *clusterUpgrade) describeFailures() string {
	var failures []string
	for _, failure := range u.Failures {
		failures = append(failures, fmt.Sprintf("node %s failed: %s", failure.Node, failure.Reason))
	}
	return upgrade.Clauses(failures)
}

// finish notifies, and closes the workflow in the state that the Temporal UI should show.
func (u *clusterUpgrade) finish(ctx workflow.Context) (upgrade.Status, error) {
	outcome := u.Status.Outcome
	message := u.Status.Subject() + " " + string(outcome)
	if outcome == upgrade.Cancelled {
		message += u.cancelledBy.Clause()
	}
	if u.Status.Reason != "" {
		message += ": " + u.Status.Reason
	}
	u.outbox.add(u.notification(ctx, upgrade.Notice(outcome), message))
	if err := workflow.Await(ctx, u.outbox.empty); err != nil {
		return upgrade.Status{}, err
	}

	u.enter(ctx, upgrade.PhaseFinished)
	u.Status.EndedAt = workflow.Now(ctx)
	workflow.SetCurrentDetails(ctx, details(u.status()))
	switch result := u.status(); outcome {
	case upgrade.Cancelled:
		return result, temporal.NewCanceledError(result)
	case upgrade.Failed, upgrade.Refused:
		return result, temporal.NewNonRetryableApplicationError(message, string(outcome), nil, result)
	default:
		return result, nil
	}
}

// status answers the query, and changes nothing.
func (u *clusterUpgrade) status() upgrade.Status {
	status := u.Status
	for _, c := range u.children {
		status.InFlight = append(status.InFlight, c.NodeStatus)
	}
	for i, at := range u.rolling.Steps() {
		turn := u.rolling[i]
		status.InFlight = append(status.InFlight, upgrade.NodeStatus{Name: turn.Name, Pool: turn.Pool, Role: turn.Role, StartedAt: turn.StartedAt, Step: at.Step})
	}
	status.Pending = max(0, status.Pending-len(u.rolling))
	for _, failure := range u.Failures {
		status.Failed = append(status.Failed, failure.NodeNote)
	}
	if status.Outcome != "" {
		status.Cancelling = false
	} else if status.Paused = u.paused() && !status.Cancelling; status.Paused {
		status.WaitingFor, status.Held, status.NextMove = "`refit resume`", false, time.Time{}
		if u.Hold != "" {
			status.WaitingFor = u.Hold
		}
	}
	return status
}

// maxEvents bounds the size of the status. A reader who polls it can fall this far behind.
const maxEvents = 200

func (u *clusterUpgrade) event(ctx workflow.Context, format string, args ...any) {
	event := upgrade.Event{Sequence: u.lastEvent() + 1, Time: workflow.Now(ctx), Text: upgrade.Clip(fmt.Sprintf(format, args...))}
	u.Status.Events = append(u.Status.Events, event)
	if len(u.Status.Events) > maxEvents {
		u.Status.Events = slices.Delete(u.Status.Events, 0, 1)
	}
	workflow.GetLogger(ctx).Info(event.Text)
}

// maxWarnings bounds it too.
const maxWarnings = 20

// warn is event for something that the result should repeat.
func (u *clusterUpgrade) warn(ctx workflow.Context, text string) {
	if text = upgrade.Clip(text); slices.Contains(u.Status.Warnings, text) {
		return
	}
	u.event(ctx, "warning: %s", text)
	if len(u.Status.Warnings) < maxWarnings {
		u.Status.Warnings = append(u.Status.Warnings, text)
	}
}

func (u *clusterUpgrade) lastEvent() int {
	if len(u.Status.Events) == 0 {
		return 0
	}
	return u.Status.Events[len(u.Status.Events)-1].Sequence
}
