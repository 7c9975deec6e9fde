package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// awaitStartTime returns at the time asked for, or in the first maintenance window from then on.
func (u *clusterUpgrade) awaitStartTime(ctx workflow.Context) error {
	if !u.passed("announcement") {
		if err := inOrder(ctx, u.bind, u.askCalendar); err != nil || u.open(ctx) {
			u.DueAt = workflow.Now(ctx)
			return err
		}
	}
	if err := inOrder(ctx, u.once("announcement", u.announceSchedule), u.once("due", u.awaitDue), u.askCalendar); err != nil {
		return err
	}
	// A pause, or a time with no worker, may have outlasted the window.
	awaitResume := func(ctx workflow.Context) error {
		return workflow.Await(ctx, func() bool { return u.resumed(ctx) || u.historyFull(ctx) })
	}
	for u.paused() || !u.open(ctx) {
		if err := inOrder(ctx, u.awaitOpening, awaitResume, u.handOver, u.askCalendar); err != nil {
			return err
		}
	}
	return nil
}

// announceSchedule runs the pre-checks early, while someone is there to hear of a blocker.
func (u *clusterUpgrade) announceSchedule(ctx workflow.Context) error {
	plan, err := preview(ctx, u.Run)
	if err != nil {
		return err
	}
	if err := u.judge(plan); err != nil && u.Run.Policy.StartDeadline == 0 {
		return err
	}
	message := u.Status.Subject() + " scheduled for " + upgrade.Moment(u.Opening.From) + u.request.Clause()
	if upgrade.Blocked(u.Status.Findings) {
		message += ", though it is now " + upgrade.Blockers(u.Status.Findings)
	}
	u.notify(ctx, upgrade.NoticeScheduled, message)
	return nil
}

// awaitDue reads the config afresh whenever it wakes. The run is due when it could have started, had a worker been
// there, so that an outage does not move its deadline.
func (u *clusterUpgrade) awaitDue(ctx workflow.Context) (err error) {
	defer u.clearWait()
	for u.Opening.From.After(workflow.Now(ctx)) {
		if err := inOrder(ctx, u.sleepTowardsOpening, u.bind); err != nil {
			return err
		}
		from := u.earliestStart(ctx)
		if u.Opening.From.Before(from) {
			from = u.Opening.From
		}
		if u.Opening, err = openingOf(ctx, u.Run, from); err != nil {
			return err
		}
	}
	u.DueAt = u.Opening.From
	return nil
}

func (u *clusterUpgrade) earliestStart(ctx workflow.Context) time.Time {
	return notBeforeNow(ctx, u.request.At)
}

func notBeforeNow(ctx workflow.Context, at time.Time) time.Time {
	return slices.MaxFunc([]time.Time{at, workflow.Now(ctx)}, time.Time.Compare)
}

func (u *clusterUpgrade) bind(ctx workflow.Context) error {
	run, err := prepare(ctx, acts.Prepare, u.request)
	if err == nil {
		u.Run, u.Status.Cluster, u.Status.Version, u.request.Cluster = run, run.Cluster, run.Goal(), run.Cluster
		u.request.Version = run.Goal() // a patch that the provider picked stays, however often the config is read again
	}
	return err
}
