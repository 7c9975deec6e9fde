package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

func (u *clusterUpgrade) upgradeControlPlane(ctx workflow.Context) error {
	if !u.Found.ControlPlane && !u.passed("before the control plane") { // a later pre-check may find it done
		return nil
	}
	err := inOrder(ctx,
		u.once("before the control plane", u.beforeControlPlane),
		u.once("API servers", u.moveAPIServers),
		u.once("smoke test of the API servers", u.smokeTestAPIServers),
		u.once("control-plane nodes", u.rollControlPlaneNodes),
		u.smokeTestCluster("after the control plane"),
		u.hooks(upgrade.AfterControlPlane),
	)
	if err == nil {
		u.notify(ctx, upgrade.NoticeControlPlaneDone, u.Status.Subject()+" is done with the control plane")
	}
	return err
}

// beforeControlPlane runs again if the run has to wait after it, so that a backup is never from last week.
func (u *clusterUpgrade) beforeControlPlane(ctx workflow.Context) (err error) {
	for now := len(u.Run.Features.HooksAt(upgrade.BeforeControlPlane)) == 0 && !u.snapshots(); !now && err == nil; {
		if err = inOrder(ctx, u.hooks(upgrade.BeforeControlPlane), u.snapshotEtcd); err == nil {
			now, err = u.turnIsNow(ctx)
		}
	}
	return err
}

func (u *clusterUpgrade) snapshots() bool {
	return u.Run.Provider.Snapshots && u.Run.Filter.CoversControlPlane()
}

func (u *clusterUpgrade) snapshotEtcd(ctx workflow.Context) error {
	if !u.snapshots() {
		return nil
	}
	if err := u.awaitTurn(ctx); err != nil {
		return err
	}
	var result activities.Snapshotted
	if err := workflow.ExecuteActivity(patient(ctx), acts.SnapshotEtcd, u.Run, workflow.Now(ctx)).Get(ctx, &result); err != nil {
		return doingUnlessCancelled("taking a snapshot of etcd", err)
	}
	if result.Waived != "" {
		u.warn(ctx, "there is no snapshot of etcd, and that was waived: "+result.Waived)
	}
	u.Status.EtcdSnapshots = result.Snapshots
	for _, snapshot := range result.Snapshots {
		u.event(ctx, "a snapshot of etcd is at %s", snapshot)
	}
	return nil
}

// smokeTestAPIServers comes before the first drain, since moving the API servers may also have replaced kube-proxy.
func (u *clusterUpgrade) smokeTestAPIServers(ctx workflow.Context) error {
	if !u.Found.ControlPlaneNodes || !u.Found.APIServers || !u.Run.Provider.UpgradesControlPlane() {
		return nil
	}
	return u.smokeTestCluster("after the API servers")(ctx)
}

// moveAPIServers is for providers that move the control plane as a whole, or in stages.
func (u *clusterUpgrade) moveAPIServers(ctx workflow.Context) (err error) {
	moved := u.Found.APIServers
	switch {
	case !u.Run.Filter.CoversControlPlane():
		return nil
	case u.Run.Provider.Staged: // they may have work left although every API server has moved
		moved, err = u.followStages(ctx)
	case u.Run.Provider.UpgradesControlPlane() && moved:
		err = u.callControlPlaneProvider(ctx)
	default:
		return nil
	}
	if err != nil || !moved {
		return err
	}
	ctx = uncancellable(ctx)
	if err := workflow.ExecuteActivity(patient(ctx), acts.AwaitControlPlane, u.Run, u.Run.Policy.ReadyTimeout).Get(ctx, nil); err != nil {
		return doing("upgrading the control plane", err)
	}
	u.event(ctx, "the control plane is on %s", u.Run.Goal())
	return nil
}

func (u *clusterUpgrade) callControlPlaneProvider(ctx workflow.Context) (err error) {
	for now := false; !now; {
		if err = u.unlessPaused(ctx, nil, acts.AwaitHealthyControlPlane, u.Run); err == nil {
			now, err = u.takeTurn(ctx)
		}
		if err != nil {
			return err
		}
	}
	u.event(ctx, "upgrading the control plane")

	steady, timeout := uncancellable(ctx), u.Run.Provider.ControlPlaneTimeout
	err = atMostTwice(
		func(attempt int) error {
			return workflow.ExecuteActivity(providerCall(steady, timeout), acts.UpgradeControlPlane, u.Run, attempt, u.Opening.Until).Get(steady, nil)
		},
		func() error {
			return workflow.ExecuteActivity(patient(steady), acts.AwaitControlPlane, u.Run, timeout).Get(steady, nil)
		},
	)
	if causeOf(err) == upgrade.Overtaken {
		u.event(ctx, "the control plane was not begun, because the maintenance window had closed")
		return u.callControlPlaneProvider(ctx)
	}
	return doing("upgrading the control plane", err)
}

// rollControlPlaneNodes takes bastions, and then control-plane nodes, one at a time.
func (u *clusterUpgrade) rollControlPlaneNodes(ctx workflow.Context) error {
	if !u.Found.ControlPlaneNodes {
		return nil
	}
	return u.rollNodes(ctx)
}
