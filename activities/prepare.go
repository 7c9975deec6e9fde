package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// ClusterNames lists the clusters that the worker serves. It only reads the config.
func (a *Activities) ClusterNames(context.Context) ([]string, error) { return a.names(), nil }

// Prepare binds a request to a cluster of the worker's config, and to its policy. It only reads.
func (a *Activities) Prepare(ctx context.Context, request upgrade.Request) (upgrade.Run, error) {
	run, cluster, err := a.runFor(request)
	if err != nil {
		return run, badRequest(ctx, err)
	}
	switch err = cluster.aim(&run); {
	case err != nil:
	case request.Via.Auto && !run.Provider.PicksHops:
		err = errors.New("--via auto needs a provider that can list versions, as kubeadm and eks can: name one for each minor, as in --via 1.32.3,1.33.4")
	case run.CloudOnly:
		run.Policy.SpareWorkers = 0 // nothing is drained, so no pod needs room
	case run.Policy.SpareWorkers > 0 && !run.Provider.Reserves:
		err = errors.New("spareWorkers needs a provider that can add workers")
	}
	err = cmp.Or(request.Validate(), err, cluster.checkUndrained(run), run.Policy.Validate(), run.Policy.ValidateBudget(run.Provider.Replaces), run.ValidateSize())
	picksPatch := cluster.versions().NewestPatch != nil && run.Target.Version.AnyPatch
	if err != nil || run.Kind == upgrade.KindUpgrade && request.Via.IsZero() && !picksPatch {
		return run, badRequest(ctx, err)
	}
	err = a.connected(ctx, run, func(s session) (err error) {
		if run, err = s.chart(ctx, run, request); err == nil && run.ValidateSize() != nil {
			err = upgrade.Failf(upgrade.BadRequest, "%s", run.ValidateSize())
		}
		return err
	})
	return run, err
}

// runFor is the run as the config and the request alone make it.
func (a *Activities) runFor(request upgrade.Request) (upgrade.Run, *Cluster, error) {
	if request.Cluster == "" && request.Fleet != "" {
		return upgrade.Run{}, nil, errors.New("a fleet's request is for the workflows UpgradeFleet and PlanFleet")
	}
	run, cluster, err := a.bind(request.Cluster, request.CloudOnly)
	if err != nil {
		return run, nil, err
	}
	run.Policy = run.Policy.With(request.Policy)
	run.Target = upgrade.Target{Kind: request.Kind, Version: request.Version, Force: request.Force, Undoes: request.Undo, RebootOnly: request.RebootOnly}
	run.Filter, run.SkipChecks, run.Interactive, run.AcceptNewCluster = request.Filter, request.SkipChecks, request.Interactive, request.AcceptNewCluster
	run.Features.Calendar = run.Features.Calendar && !slices.Contains(run.SkipChecks, upgrade.CheckCalendar)
	if a.Renewer != nil && !run.CloudOnly { // which has no lock
		run.Renewable = request.Fingerprint()
	}
	drains := run.Provider.UpdatesMachines() && !run.CloudOnly
	run.Policy.SmokeTest.Enabled = run.Policy.SmokeTest.Enabled && drains && !slices.Contains(run.SkipChecks, upgrade.CheckSmokeTest)
	return run, cluster, nil
}

// checkUndrained takes a policy in the config that does the same for leave.
func (c *Cluster) checkUndrained(run upgrade.Run) error {
	asked := run.Policy.Drain.CordonOnly && !c.Policy.Drain.CordonOnly || !run.Policy.FailOnDrainError && c.Policy.FailOnDrainError
	if asked && !c.AllowUndrained {
		return fmt.Errorf("--cordon-only and --fail-on-drain-error=false update machines with pods on them, and need allowUndrained: true for %s in the worker's config", run.Cluster)
	}
	return nil
}

// versions are named by whoever moves the control plane, or by the only platform.
func (c *Cluster) versions() provider.Versions {
	owner, staged := c.Providers.Owner("", provider.Provider.HasStages)
	if !staged && len(c.Platforms) == 1 {
		return c.Providers[0].Versions
	}
	return owner.Versions
}

// aim reads the run's target as the cluster's platform would.
func (c *Cluster) aim(run *upgrade.Run) error {
	versions := c.versions()
	switch target := run.Target.Version; {
	case run.Kind != upgrade.KindUpgrade:
	case target.IsZero() && (!run.Provider.Replaces || run.Provider.Delegates):
		return errors.New("--to is missing: give the target version, as in --to 1.34.3")
	case versions.PicksPatch:
		run.Target.Version = target.WithAnyPatch()
	case target.AnyPatch && versions.NewestPatch == nil:
		return fmt.Errorf("the target %s has no patch number: write all three numbers, since only the providers kubeadm and eks, and karpenter by itself, can pick one", target)
	case versions.Release != nil:
		run.Target.Version, run.Target.Release = upgrade.Version{}, target
	}
	return nil
}

// PrepareCleanup is Prepare for a run with no target. It only reads the config.
func (a *Activities) PrepareCleanup(ctx context.Context, request upgrade.CleanupRequest) (upgrade.Run, error) {
	run, _, err := a.bind(request.Cluster, request.CloudOnly)
	return run, badRequest(ctx, err)
}

func (a *Activities) bind(name string, cloudOnly bool) (upgrade.Run, *Cluster, error) {
	names := a.names()
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	cluster := a.cluster(name)
	if cluster == nil {
		return upgrade.Run{}, nil, unknownCluster(name, names)
	}
	run := upgrade.Run{Revision: upgrade.Revision, Cluster: name, Policy: cluster.Policy, CloudOnly: cloudOnly, Provider: cluster.Providers.Abilities()}
	run.Features = upgrade.Features{
		Calendar:        cluster.Calendar != nil,
		AlertHold:       upgrade.Duration(cluster.Monitor.AlertHold()),
		SilenceLifetime: upgrade.Duration(cluster.Monitor.SilenceLifetime()),
		Gates:           cluster.Gates != nil,
		Hooks:           cluster.Hooks.List(),
	}
	if cloudOnly {
		return run, cluster, cluster.allowsCloudOnly(name)
	}
	return run, cluster, nil
}

func unknownCluster(name string, names []string) error {
	return fmt.Errorf("the worker has no cluster %q: it has %s", name, upgrade.List(names))
}

func badRequest(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return classify(ctx, upgrade.Failf(upgrade.BadRequest, "%s", err))
}
