package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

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
