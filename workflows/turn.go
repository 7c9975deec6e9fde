package workflows

import (
	"cmp"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// awaitTurn returns once work may start: the run is not paused, its window is open, its pre-checks are from this
// window, and its silence is in place. Nothing may be in flight.
func (u *clusterUpgrade) awaitTurn(ctx workflow.Context) (err error) {
	for err == nil {
		if err := cmp.Or(u.refreshCalendar(ctx), workflow.Await(ctx, u.caughtUp), ctx.Err()); err != nil {
			return err
		}
		switch {
		case !u.open(ctx) && !u.Stale:
			err = u.standDown(ctx)
		case u.paused():
			err = inOrder(ctx, u.liftSilence, u.awaitResumeOrClosing)
		case !u.open(ctx):
			err = u.awaitOpening(ctx)
		case u.Stale:
			err = u.recheck(ctx)
		case u.Status.Phase != upgrade.PhasePrepare && u.lacksSpares():
			err = u.reserveSpares(ctx)
		case u.Silence != u.silenceOfPhase():
			err = u.setSilence(ctx, u.silenceOfPhase())
		default:
			return nil
		}
	}
	return err
}

func (u *clusterUpgrade) awaitResumeOrClosing(ctx workflow.Context) error {
	return workflow.Await(ctx, func() bool { return !u.paused() || !u.open(ctx) && !u.Stale })
}

// turnIsNow is the last look before something starts. If the run had to wait, it says no, because whatever the
// caller has decided is stale by then. Deciding first lets a run that has nothing left end outside its window.
func (u *clusterUpgrade) turnIsNow(ctx workflow.Context) (bool, error) {
	if err := cmp.Or(u.refreshCalendar(ctx), workflow.Await(ctx, u.caughtUp)); err != nil {
		return false, err
	}
	if u.windowEmpty() && (u.atRest(ctx) || u.lacksSpares() || u.Silence != u.silenceOfPhase()) {
		return false, u.awaitTurn(ctx)
	}
	if u.atRest(ctx) {
		return false, nil
	}
	if held, err := u.holdForAlerts(ctx); held || err != nil {
		return false, err
	}
	if err := cmp.Or(workflow.Await(ctx, u.caughtUp), ctx.Err()); err != nil || u.atRest(ctx) {
		return false, err
	}
	u.Run.Commenced = true
	return true, nil
}

// atRest reports whether nothing new may start.
func (u *clusterUpgrade) atRest(ctx workflow.Context) bool {
	return u.paused() || !u.open(ctx) || u.Stale
}

// holdForAlerts waits out any new critical alert, and reports whether there was one.
func (u *clusterUpgrade) holdForAlerts(ctx workflow.Context) (held bool, err error) {
	if u.Run.Features.AlertHold == 0 {
		return false, nil
	}
	var waitingFor string
	if err := workflow.ExecuteActivity(patientRead(ctx), acts.NewAlerts, u.Run, u.Found.Alerts).Get(ctx, &waitingFor); err != nil || waitingFor == "" {
		return false, err
	}
	u.notify(ctx, upgrade.NoticeHeld, u.Status.Subject()+" is held, waiting for "+waitingFor)
	u.Status.Held, u.Status.WaitingFor = true, waitingFor
	defer u.clearWait()

	answer, err := unlessInterrupted(ctx, func() bool { return u.atRest(ctx) || u.mustFail() }, acts.AwaitAlerts, u.Run, u.Found.Alerts)
	if answer == nil {
		return true, err
	}
	if err = answer.Get(ctx, nil); causeOf(err) == upgrade.TimedOut {
		return true, u.stuck(ctx, err)
	}
	if err == nil {
		u.notify(ctx, upgrade.NoticeResumed, u.Status.Subject()+" resumed: no new critical alert is firing")
	}
	return true, err
}

// awaitQuiet is the post-check of alerts.
func (u *clusterUpgrade) awaitQuiet(ctx workflow.Context) error {
	if u.Run.Features.AlertHold == 0 || len(u.Failures) > 0 {
		return nil
	}
	return doing("post-check", workflow.ExecuteActivity(patientRead(ctx), acts.AwaitAlerts, u.Run, u.Found.Alerts).Get(ctx, nil))
}
