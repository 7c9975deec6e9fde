package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// open reports whether the calendar's latest answer lets work start now.
func (u *clusterUpgrade) open(ctx workflow.Context) bool { return u.Opening.Covers(workflow.Now(ctx)) }

// openingOf is when a run may start work, from the given time on.
func openingOf(ctx workflow.Context, run upgrade.Run, from time.Time) (opening upgrade.Opening, err error) {
	if opening.From = from; run.Features.Calendar {
		err = workflow.ExecuteActivity(patientRead(ctx), acts.NextOpening, run, from).Get(ctx, &opening)
	}
	opening.After = cmp.Or(opening.After, "its start time")
	return opening, err
}

// askCalendar also sets an alarm for the end of the opening, because no other timer need fire then.
func (u *clusterUpgrade) askCalendar(ctx workflow.Context) error {
	opening, err := openingOf(ctx, u.Run, u.earliestStart(ctx))
	if err != nil {
		return err
	}
	// A long step, or a time with no worker, may have hidden that one window ended and another began.
	u.Stale = u.Stale || u.Locked && u.openingEnded(ctx) && opening.Covers(workflow.Now(ctx))
	u.Opening, u.askedAt = opening, workflow.Now(ctx)
	if !u.open(ctx) {
		u.callBackWaiters(ctx)
	} else if until := opening.Until; !until.IsZero() && !until.Equal(u.alarmAt) {
		u.alarmAt = until
		workflow.Go(ctx, func(ctx workflow.Context) {
			if sleepUntil(ctx, until, "the end of the maintenance window", func() bool { return !until.Equal(u.alarmAt) }) == nil && !u.open(ctx) {
				u.changes++
				u.callBackWaiters(ctx)
			}
		})
	}
	return nil
}

// refreshCalendar lets a freeze that is added to the config take effect in a run that is under way.
func (u *clusterUpgrade) refreshCalendar(ctx workflow.Context) error {
	if u.Run.Features.Calendar && (u.openingEnded(ctx) || workflow.Now(ctx).Sub(u.askedAt) >= calendarLifetime) {
		return u.askCalendar(ctx)
	}
	return nil
}

func (u *clusterUpgrade) openingEnded(ctx workflow.Context) bool {
	return !u.Opening.Until.IsZero() && !workflow.Now(ctx).Before(u.Opening.Until)
}

// awaitRestOr waits until the run comes to rest or the condition holds, and keeps an eye on the calendar meanwhile.
func (u *clusterUpgrade) awaitRestOr(ctx workflow.Context, condition func() bool) error {
	over := func() bool { return condition() || u.atRest(ctx) }
	for u.Run.Features.Calendar && !over() {
		if err := cmp.Or(sleepUntil(ctx, workflow.Now(ctx).Add(calendarLifetime), "the next look at the calendar", over), u.refreshCalendar(ctx)); err != nil {
			return err
		}
	}
	return workflow.Await(ctx, over)
}

// standDown leaves the cluster as it would be with no upgrade under way, but for the lock and the marks of what is done.
func (u *clusterUpgrade) standDown(ctx workflow.Context) error {
	u.Stale = true
	u.notify(ctx, upgrade.NoticeHeld, u.Status.Subject()+" is held, waiting for "+u.Opening.After+", at "+upgrade.Moment(u.Opening.From))
	if err := workflow.ExecuteActivity(patient(ctx), acts.LiftTaints, u.Run).Get(ctx, nil); err != nil {
		return err
	}
	if err := u.releaseSpares(ctx); err != nil && ctx.Err() == nil {
		u.event(ctx, "spare workers stay for now: %s", describe(err))
	}
	return u.liftSilence(ctx)
}

func (u *clusterUpgrade) awaitOpening(ctx workflow.Context) error {
	defer u.clearWait()
	for !u.open(ctx) {
		if err := inOrder(ctx, u.sleepTowardsOpening, u.askCalendar); err != nil {
			return err
		}
	}
	return nil
}

// sleepTowardsOpening also wakes each day, and at any signal, in case the config has changed.
func (u *clusterUpgrade) sleepTowardsOpening(ctx workflow.Context) error {
	if err := u.handOver(ctx); err != nil {
		return err
	}
	u.showWait(u.Opening.After, u.Opening.From)
	seen, wakeAt := u.changes, u.Opening.From
	if tomorrow := workflow.Now(ctx).Add(longestCalendarSleep); u.Run.Features.Calendar && tomorrow.Before(wakeAt) {
		wakeAt = tomorrow
	}
	return sleepUntil(ctx, wakeAt, u.Opening.After, func() bool { return u.changes != seen })
}
