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
		if err := u.sitOutPause(ctx); err != nil {
			return err
		}
		switch {
		case !u.open(ctx) && !u.Stale:
			err = u.standDown(ctx)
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

// sitOutPause has no silence up meanwhile, and stands down if the window ends. Nothing may be in flight.
func (u *clusterUpgrade) sitOutPause(ctx workflow.Context) error {
	mustStandDown := func() bool { return !u.open(ctx) && !u.Stale }
	for {
		err := cmp.Or(u.refreshCalendar(ctx), workflow.Await(ctx, u.caughtUp), ctx.Err())
		if err == nil {
			err = u.handOver(ctx)
		}
		switch {
		case err != nil || !u.paused():
			return err
		case mustStandDown():
			err = u.standDown(ctx)
		default:
			err = cmp.Or(u.liftSilence(ctx), workflow.Await(ctx, func() bool { return !u.paused() || mustStandDown() || u.historyFull(ctx) }))
		}
		if err != nil {
			return err
		}
	}
}

// takeTurn is turnIsNow for a caller that then changes the cluster.
func (u *clusterUpgrade) takeTurn(ctx workflow.Context) (bool, error) {
	now, err := u.turnIsNow(ctx)
	if now {
		err = u.commence(ctx)
	}
	return now && err == nil, err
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
	err := cmp.Or(workflow.Await(ctx, u.caughtUp), ctx.Err())
	return err == nil && !u.atRest(ctx), err
}

// unlessPaused runs a wait of the run's own. One that times out during a pause begins again afterwards.
func (u *clusterUpgrade) unlessPaused(ctx workflow.Context, result, activity any, args ...any) error {
	for {
		if err := u.sitOutPause(ctx); err != nil {
			return err
		}
		if err := workflow.ExecuteActivity(patient(ctx), activity, args...).Get(ctx, result); causeOf(err) != upgrade.TimedOut || !u.paused() {
			return err
		}
	}
}

// atRest reports whether nothing new may start.
func (u *clusterUpgrade) atRest(ctx workflow.Context) bool {
	return u.paused() || !u.open(ctx) || u.Stale || u.historyFull(ctx)
}
