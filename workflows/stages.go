package workflows

import (
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

var errTooLate = errors.New("the maintenance window has closed")

// followPlatform is the step for a platform's stages after the control plane's.
func (u *clusterUpgrade) followPlatform(ctx workflow.Context) (err error) {
	if u.Run.Provider.Delegates && len(u.Failures) == 0 {
		_, err = u.followStages(ctx)
	}
	return err
}

// followStages takes a provider's stages of the present phase, in order, and reports whether there were any.
func (u *clusterUpgrade) followStages(ctx workflow.Context) (bool, error) {
	for last := (upgrade.Stage{}); ; {
		var staging activities.Staging
		if err := u.unlessPaused(ctx, &staging, acts.NextStage, u.Run, u.Status.Phase); err != nil {
			return true, err
		}
		if len(u.StagesDone) > 0 {
			u.countRolled(last, staging.Pending)
		}
		u.Status.Pending = staging.Pending
		stage := staging.Next
		if stage == nil {
			some := len(u.StagesDone) > 0
			u.StagesDone = nil
			return some, nil
		}
		if slices.Contains(u.StagesDone, stage.ID) {
			return true, fmt.Errorf("%s was upgraded, and its provider says that it still needs to be", stage.Name)
		}
		now, err := u.takeTurn(ctx)
		if now {
			var done bool
			if done, err = u.followStage(ctx, *stage); done {
				u.StagesDone, last = append(u.StagesDone, stage.ID), *stage
			}
		}
		if err != nil {
			return true, err
		}
	}
}

// followStage sees a stage through, whatever happens to the run, unless it is one that can be suspended.
func (u *clusterUpgrade) followStage(ctx workflow.Context, stage upgrade.Stage) (done bool, err error) {
	u.event(ctx, "upgrading %s", stage.Name)
	u.Status.Stage = &stage
	defer func() { u.Status.Stage = nil }()

	steady := uncancellable(ctx)
	stopWatching := u.watchNodes(steady, stage)
	var pending int
	if done, err = u.advance(ctx, stage); errors.Is(err, errTooLate) {
		stopWatching()
		u.event(ctx, "%s was not begun, because the maintenance window had closed", stage.Name)
		return false, ctx.Err()
	} else if err == nil && !done {
		err = workflow.ExecuteActivity(patient(steady), acts.SuspendStage, u.Run, ctx.Err() != nil, stage).Get(steady, &pending)
		err = doing("suspending "+stage.Name, err)
	}
	stopWatching()
	switch {
	case err != nil:
		return false, err
	case done:
		u.event(ctx, "upgraded %s", stage.Name)
		return true, nil
	}
	u.countRolled(stage, pending)
	u.event(ctx, "suspended %s", stage.Name)
	return false, ctx.Err()
}

// advance returns when the stage has ended, or has to be suspended.
func (u *clusterUpgrade) advance(ctx workflow.Context, stage upgrade.Stage) (done bool, err error) {
	steady := uncancellable(ctx)
	followCtx, stop := workflow.WithCancel(steady)
	answer := workflow.ExecuteActivity(patient(followCtx), acts.FollowStage, u.Run, u.Found.Alerts, stage, u.Opening.Until)
	if stage.Suspendable {
		_ = u.awaitRestOr(ctx, answer.IsReady) // a cancel stops it too
		stop()
	}
	var followed activities.Followed
	if err = answer.Get(steady, &followed); err != nil && !temporal.IsCanceledError(err) {
		return false, doing("upgrading "+stage.Name, err)
	}
	if followed.TooLate {
		return false, errTooLate
	}
	for _, note := range followed.Notes {
		u.event(ctx, "%s", note)
	}
	return err == nil && !followed.Alerted, nil
}

// countRolled credits a stage with the machines that no longer need an update.
func (u *clusterUpgrade) countRolled(stage upgrade.Stage, pending int) {
	rolled := max(0, u.Status.Pending-pending)
	u.Status.Done, u.Status.Pending = u.Status.Done+rolled, pending
	if stage.Pool != "" {
		u.Status.Pools.Credit(stage.Pool, rolled)
	} else if stage.Phase == upgrade.PhaseControlPlane {
		u.Status.Pools.Credit(string(upgrade.ControlPlane), rolled)
	}
}
