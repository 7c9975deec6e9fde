package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

func (u *clusterUpgrade) lacksSpares() bool {
	return u.Run.Policy.SpareWorkers > 0 && len(u.Found.WorkerPools) > 0 && !u.Reserved
}

// reserveSpares goes on without the workers that do not come in time.
func (u *clusterUpgrade) reserveSpares(ctx workflow.Context) error {
	if !u.lacksSpares() {
		return nil
	}
	u.Reserved = true
	u.event(ctx, "adding %s to %s", upgrade.Count(u.Run.Policy.SpareWorkers, "spare worker"), upgrade.List(u.Found.WorkerPools))
	err := workflow.ExecuteActivity(patient(ctx), acts.ReserveSpares, u.Run, u.Found.WorkerPools).Get(ctx, nil)
	if err != nil && ctx.Err() == nil {
		u.notify(ctx, upgrade.NoticeNoSpares, u.Status.Subject()+" goes on without all of its spare workers: "+describe(err))
	}
	return ctx.Err()
}

func (u *clusterUpgrade) releaseSpares(ctx workflow.Context) error {
	if !u.Reserved {
		return nil
	}
	u.event(ctx, "draining and removing the spare workers")
	u.Reserved = false // the restore finds any that stay
	return workflow.ExecuteActivity(patient(ctx), acts.ReleaseSpares, u.Run).Get(ctx, nil)
}
