package activities

import (
	"context"
	"slices"
	"time"

	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

func movesControlPlane(p provider.Provider) bool { return p.ControlPlane != nil }

// ControlPlaneCall is one attempt at the control plane's command. The first must begin by StartBy, unless that is zero.
type ControlPlaneCall struct {
	Attempt int
	StartBy time.Time
}

func controlPlaneJob(run upgrade.Run, attempt int) upgrade.Job {
	return upgrade.Job{Cluster: run.Cluster, UpgradeID: run.ID, Version: run.Target.Version, Attempt: attempt, Turn: run.ID + run.Target.Version.String(), Role: upgrade.ControlPlane}
}

// UpgradeControlPlane has the provider upgrade the control plane as a whole, unless it is there already.
// It is repeated only after an error that came before the provider was called.
func (a *Activities) UpgradeControlPlane(ctx context.Context, run upgrade.Run, call ControlPlaneCall) error {
	if owner, found := a.providersOf(run).Owner("", movesControlPlane); found && owner.ControlPlane.Expect != nil {
		defer owner.ControlPlane.Expect(controlPlaneJob(run, call.Attempt))()
	}
	return a.as(ctx, run, "", movesControlPlane, func(s session) error {
		inv, _, err := s.cluster.Inventory(ctx, run)
		if err != nil {
			return err
		}
		if unfinished, err := s.controlPlaneUnfinished(ctx, run); err != nil || inv.ControlPlaneAt(run.Target.Version) && !unfinished {
			return err
		}
		if call.Attempt == 1 && tooLate(call.StartBy) {
			return errWindowClosed
		}
		if err := s.recordWayBack(ctx, run, ""); err != nil {
			return err
		}
		// This comes first, since a command that fails may leave no API server to tell.
		if err := s.locked.RecordUnfinishedControlPlane(ctx, run.Target.Version.String()); err != nil {
			return err
		}
		return s.call(ctx, s.owner.ControlPlane.Run, controlPlaneJob(run, call.Attempt), "the control plane's upgrade to finish")
	})
}

// AwaitInterruptedControlPlane takes the result of a command whose worker died. Of one that may be running on another
// machine, it waits the whole timeout to see the effect. It only reads.
func (a *Activities) AwaitInterruptedControlPlane(ctx context.Context, run upgrade.Run) error {
	// The lock is not checked, because the command may have the API server down.
	return a.connected(ctx, run, func(s session) error {
		return s.as("", movesControlPlane, func(s session) error {
			err := s.call(ctx, s.owner.ControlPlane.Attach, controlPlaneJob(run, 0), "the control plane's upgrade to finish")
			if upgrade.CauseOf(err) != upgrade.NoTrace {
				return err
			}
			return s.awaitControlPlane(ctx, run, run.Provider.ControlPlaneTimeout)
		})
	})
}

// controlPlaneUnfinished reports whether its command has to run again, wherever the API servers' version stands.
func (s session) controlPlaneUnfinished(ctx context.Context, run upgrade.Run) (bool, error) {
	if s.kubernetes == nil || run.Provider.ControlPlaneTimeout == 0 || !run.Filter.CoversControlPlane() {
		return false, nil
	}
	target, err := s.cluster.UnfinishedControlPlane(ctx)
	return target != "" && target == run.Target.Version.String(), err
}

// AwaitControlPlane waits for every API server to be on the target and healthy. A repeat finds that recorded.
func (a *Activities) AwaitControlPlane(ctx context.Context, run upgrade.Run) error {
	return a.locked(ctx, run, func(s session) error {
		if err := s.awaitControlPlane(ctx, run, run.Policy.ReadyTimeout); err != nil {
			return err
		}
		return s.locked.RecordUnfinishedControlPlane(ctx, "")
	})
}

func (s session) awaitControlPlane(ctx context.Context, run upgrade.Run, timeout upgrade.Duration) error {
	return s.Until(ctx, timeout, func(ctx context.Context, _ time.Duration) (string, error) {
		if err := s.cluster.Confirm(ctx, run.ClusterUID); err != nil {
			return "", err
		}
		inv, err := s.lookAtControlPlane(ctx, run)
		return gate.ControlPlane(inv, run.Target.Version), err
	})
}

// AwaitHealthyControlPlane comes before its upgrade, which may be long after the pre-check. It only reads.
func (a *Activities) AwaitHealthyControlPlane(ctx context.Context, run upgrade.Run) error {
	return a.locked(ctx, run, func(s session) error {
		return s.Until(ctx, run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
			return s.otherMembers(ctx, run, "")
		})
	})
}

// otherMembers waits for the control plane to be healthy, but for the node, if one is named.
func (s session) otherMembers(ctx context.Context, run upgrade.Run, node string) (string, error) {
	inv, err := s.lookAtMembers(ctx, run)
	faults := slices.DeleteFunc(inv.ControlPlaneFaults, func(f upgrade.Fault) bool { return node != "" && f.Node == node })
	if err != nil || len(faults) == 0 {
		return "", err
	}
	return "the control plane to be healthy: " + upgrade.Describe(faults), nil
}

// awaitQuorum keeps a control-plane machine from being touched if another has failed since it was started.
func (s session) awaitQuorum(ctx context.Context, job upgrade.NodeJob) error {
	if job.Node.Role != upgrade.ControlPlane {
		return nil
	}
	err := s.named("quorum").Until(ctx, job.Run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
		return s.otherMembers(ctx, job.Run, job.Node.Name)
	})
	if upgrade.CauseOf(err) == upgrade.TimedOut {
		return upgrade.Failf(upgrade.Overtaken, "%s", err)
	}
	return err
}
