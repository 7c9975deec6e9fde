package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// awaitStartTime returns when the run is due: at the time asked for, or in the first maintenance window from then on.
func (u *clusterUpgrade) awaitStartTime(ctx workflow.Context) error {
	if err := u.bind(ctx); err != nil {
		return err
	}
	if err := u.askCalendar(ctx); err != nil || u.open(ctx) {
		u.DueAt = workflow.Now(ctx)
		return err
	}

	plan, err := preview(ctx, u.Run)
	if err != nil {
		return err
	}
	if err := u.judge(plan); err != nil && u.Run.Policy.StartDeadline == 0 {
		return err
	}
	message := u.Status.Subject() + " scheduled for " + upgrade.Moment(u.opening.From)
	if upgrade.Blocked(u.Status.Findings) {
		message += ", though it is now " + upgrade.Blockers(u.Status.Findings)
	}
	u.notify(ctx, upgrade.NoticeScheduled, message)

	// The config may change while it waits, and so may the calendar during a pause.
	err = inOrder(ctx, u.awaitOpening, u.bind)
	u.DueAt = workflow.Now(ctx)
	if err != nil {
		return err
	}
	return u.awaitResume(ctx)
}

func (u *clusterUpgrade) bind(ctx workflow.Context) error {
	run, err := prepare(ctx, acts.Prepare, u.request)
	if err == nil {
		u.Run, u.Status.Cluster, u.Status.Version, u.request.Cluster = run, run.Cluster, run.Goal(), run.Cluster
	}
	return err
}

// withStartDeadline returns a context that ends if the run has not commenced in time.
func (u *clusterUpgrade) withStartDeadline(ctx workflow.Context) workflow.Context {
	ctx, breach := workflow.WithCancel(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		if workflow.Await(ctx, func() bool { return !u.DueAt.IsZero() }) != nil || u.Run.Policy.StartDeadline == 0 {
			return
		}
		policy := u.Run.Policy
		deadline := u.DueAt.Add(policy.StartDeadline.Std())
		late := func(by time.Time, summary string) bool {
			return sleepUntil(ctx, by, summary, u.commenced) == nil && !u.commenced()
		}
		if policy.DelayedAfter < policy.StartDeadline && late(u.DueAt.Add(policy.DelayedAfter.Std()), "the notice of a delay") {
			u.notify(ctx, upgrade.NoticeDelayed, u.Status.Subject()+" is delayed: "+u.whyNotCommenced()+"; it will fail at "+upgrade.Moment(deadline))
		}
		if late(deadline, "the start deadline") {
			u.Status.WindowBreached, u.Status.Reason = true, "it had not commenced by its start deadline of "+policy.StartDeadline.String()+": "+u.whyNotCommenced()
			breach()
		}
	})
	return ctx
}

// commenced also holds for a run that has ended, or found nothing to change.
func (u *clusterUpgrade) commenced() bool { return u.Run.Commenced || u.Status.Outcome != "" }

func (u *clusterUpgrade) whyNotCommenced() string {
	if waitingFor := u.status().WaitingFor; waitingFor != "" {
		return "it is waiting for " + waitingFor
	}
	return "it is still in phase " + string(u.Status.Phase)
}

// sleepUntil is a durable timer that the condition cuts short.
func sleepUntil(ctx workflow.Context, when time.Time, summary string, woken func() bool) error {
	if woken() {
		return ctx.Err()
	}
	timerCtx, stop := workflow.WithCancel(ctx)
	defer stop()
	timer := workflow.NewTimerWithOptions(timerCtx, when.Sub(workflow.Now(ctx)), workflow.TimerOptions{Summary: summary})
	if err := workflow.Await(ctx, func() bool { return timer.IsReady() || woken() }); err != nil {
		return err
	}
	return ctx.Err()
}
