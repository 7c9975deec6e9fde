package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/upgrade"
)

// Postchecked is what a last look found.
type Postchecked struct {
	upgrade.Remainder
	// Waived is what was still wrong with the cluster, if the policy lets validation fail.
	Waived string `json:"waived,omitempty"`
}

// Postcheck waits for the cluster to validate, and then looks afresh for anything left to do. A repeat looks again.
func (a *Activities) Postcheck(ctx context.Context, run upgrade.Run, state schedule.State) (remainder Postchecked, err error) {
	err = a.locked(ctx, run, func(s session) error {
		err := s.ifKubernetes(func() error {
			err := s.Until(ctx, run.Policy.ValidationTimeout, func(ctx context.Context, _ time.Duration) (string, error) { return validateTouchedPools(ctx, s, run) })
			if err != nil {
				return err
			}
			return s.awaitMovedWorkloads(ctx, run)
		})
		if upgrade.CauseOf(err) == upgrade.TimedOut && !run.Policy.FailOnValidateError {
			remainder.Waived = err.Error()
		} else if err != nil {
			return err
		}
		inv, nodes, err := survey.New(s.config.Providers).Look(ctx, s.live, run)
		if err != nil {
			return err
		}
		left, err := schedule.Remaining(run, inv, state)
		if remainder.LeftAlone, remainder.More = upgrade.FirstNotes(left); err != nil || len(state.Skipped)+len(state.Failed) > 0 {
			return err
		}
		return s.recordFinished(ctx, run, inv, nodes)
	})
	return remainder, err
}

func (s session) awaitMovedWorkloads(ctx context.Context, run upgrade.Run) error {
	var down []kube.Displaced
	err := s.named("workloads").Until(ctx, run.Policy.ValidationTimeout, func(ctx context.Context, waited time.Duration) (_ string, err error) {
		if down, err = s.locked.DownSinceMoved(ctx); err != nil {
			return "", err
		}
		return gate.Workloads(ctx, s.locked, "", down, waited)
	})
	if upgrade.CauseOf(err) == upgrade.TimedOut {
		return errors.Join(err, s.locked.RecordDebts(ctx, down))
	}
	return err
}

func validateTouchedPools(ctx context.Context, s session, run upgrade.Run) (string, error) {
	inv, _, err := s.cluster.Inventory(ctx, run)
	if err == nil {
		err = s.addEtcdFaults(ctx, run, &inv)
	}
	if err != nil {
		return "", err
	}
	if faults := s.locked.Baseline.NewFaults(append(inv.ControlPlaneFaults, s.locked.Baseline.MissingMembers(inv)...)); len(faults) > 0 {
		return "the control plane to be healthy: " + upgrade.Describe(faults), nil
	}
	var pools []string
	for _, m := range inv.Machines {
		if m.Done && m.Health != upgrade.Healthy {
			return fmt.Sprintf("node %s, which was upgraded and is now %s", m.Name, m.Health), nil
		}
		if m.Done || run.Provider.Delegates { // a platform leaves no mark on what it has rolled
			pools = append(pools, m.Pool)
		}
	}
	waitingFor, err := gate.Cluster(ctx, s.locked, "", pools)
	for _, p := range s.config.Providers {
		if p.Validate != nil && waitingFor == "" && err == nil {
			waitingFor, err = p.Validate(ctx, run)
		}
	}
	return waitingFor, err
}
