package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// upgradeControlPlane is for providers that move the control plane as a whole.
func (u *clusterUpgrade) upgradeControlPlane(ctx workflow.Context) (err error) {
	moved := u.controlPlaneChanges
	switch {
	case !u.Run.Filter.CoversControlPlane():
		return nil
	case u.Run.Provider.Staged: // they may have work left although every API server has moved
		moved, err = u.followStages(ctx, upgrade.PhaseControlPlane)
	case u.Run.Provider.UpgradesControlPlane() && moved:
		err = u.callControlPlaneProvider(ctx)
	default:
		return nil
	}
	if err != nil || !moved {
		return err
	}
	if err := workflow.ExecuteActivity(patient(uncancellable(ctx)), acts.AwaitControlPlane, u.Run, u.Run.Policy.ReadyTimeout).Get(uncancellable(ctx), nil); err != nil {
		return fmt.Errorf("upgrading the control plane: %s", describe(err))
	}
	u.event(ctx, "the control plane is on %s", u.Run.Target)
	return nil
}

func (u *clusterUpgrade) callControlPlaneProvider(ctx workflow.Context) error {
	if err := u.awaitResume(ctx); err != nil {
		return err
	}
	if err := workflow.ExecuteActivity(patient(ctx), acts.AwaitHealthyControlPlane, u.Run).Get(ctx, nil); err != nil {
		return err
	}
	if err := u.awaitResume(ctx); err != nil {
		return err
	}
	u.event(ctx, "upgrading the control plane")

	ctx = uncancellable(ctx)
	timeout := u.Run.Provider.ControlPlaneTimeout
	err := atMostTwice(
		func(attempt int) error {
			return workflow.ExecuteActivity(providerCall(ctx, timeout), acts.UpgradeControlPlane, u.Run, attempt).Get(ctx, nil)
		},
		func() error {
			return workflow.ExecuteActivity(patient(ctx), acts.AwaitControlPlane, u.Run, timeout).Get(ctx, nil)
		},
	)
	if err != nil {
		return fmt.Errorf("upgrading the control plane: %s", describe(err))
	}
	return nil
}
