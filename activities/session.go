package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/engine/wait"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/feed"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// session is one attempt of an activity on a cluster.
type session struct {
	*attempt
	// waitName tells apart the waits of an activity that has several, so that a retry charges each only its own time.
	waitName string
	config   *Cluster
	// renewer is set where the run's lock may lapse, and the activity has asked for it.
	renewer *Renewer
	// owner is the provider that the activity is for, if it is for one.
	owner provider.Provider
	// live and cached are where the machines' nodes are looked for.
	live, cached survey.Cluster
	// A cloud-only run has no Kubernetes side. It is reached through ifKubernetes, or from a node that was found there.
	*kubernetes
}

// kubernetes is a cluster's Kubernetes side. Locked is set only where the activity asked for the lock.
type kubernetes struct {
	cluster *kube.Cluster
	view    *kube.View
	locked  *kube.Locked
}

func (s session) ifKubernetes(work func() error) error {
	if s.kubernetes == nil {
		return nil
	}
	return work()
}

// connected runs work against the run's cluster. It is the one place that chooses whether that has a Kubernetes side.
func (a *Activities) connected(ctx context.Context, run upgrade.Run, work func(session) error) error {
	return a.attempt(ctx, func(try *attempt) error {
		s := session{attempt: try, config: a.cluster(run.Cluster), live: survey.NoKubernetes{}, cached: survey.NoKubernetes{}}
		if s.config == nil {
			// Not a Failure: the run should outlive a worker that was started with the wrong config.
			return unknownCluster(run.Cluster, a.names())
		}
		if run.CloudOnly {
			// This is asked at every step, because a workflow's input is not to be trusted with it.
			if err := s.config.allowsCloudOnly(run.Cluster); err != nil {
				return err
			}
			return work(s)
		}
		cluster, err := s.config.Source.Connect()
		if err != nil {
			return err
		}
		view, done := s.config.cache.View(cluster, run.ClusterUID)
		defer done()
		s.live, s.cached, s.kubernetes = cluster, view, &kubernetes{cluster: cluster, view: view}
		return work(s)
	})
}

// locked runs work only if the cluster is still the run's, and the run still holds its lock. With no Kubernetes side
// to hold one, a run relies on its workflow ID alone.
func (a *Activities) locked(ctx context.Context, run upgrade.Run, work func(session) error) error {
	return a.connected(ctx, run, func(s session) error {
		err := s.checkLock(ctx, run)
		// With no lock to keep them apart, an upgrade may start between any two steps of a cleanup.
		if s.kubernetes == nil && activity.GetInfo(ctx).WorkflowType.Name == upgrade.WorkflowCleanupCluster {
			err = a.checkIdle(ctx, run.Cluster)
		}
		if err == nil && run.Renewable != "" && a.Renewer != nil {
			s.renewer, err = a.Renewer.writeAhead(ctx, run)
		}
		if err != nil {
			return err
		}
		return work(s)
	})
}

func (s session) checkLock(ctx context.Context, run upgrade.Run) error {
	return s.ifKubernetes(func() (err error) {
		s.locked, err = s.view.CheckLock(ctx, run)
		return err
	})
}

// onKubernetes is locked for an activity that has nothing to do without a Kubernetes side.
func (a *Activities) onKubernetes(ctx context.Context, run upgrade.Run, work func(session) error) error {
	return a.locked(ctx, run, func(s session) error { return s.ifKubernetes(func() error { return work(s) }) })
}

// as is locked for an activity that needs a part of a provider.
func (a *Activities) as(ctx context.Context, run upgrade.Run, owner string, has func(provider.Provider) bool, work func(session) error) error {
	return a.locked(ctx, run, func(s session) error { return s.as(owner, has, work) })
}

// asEach is as for every provider that has the part, until one fails.
func (a *Activities) asEach(ctx context.Context, run upgrade.Run, has func(provider.Provider) bool, work func(session) error) error {
	return a.locked(ctx, run, func(s session) error {
		for _, s.owner = range s.config.Providers.With(has) {
			if err := work(s); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s session) as(owner string, has func(provider.Provider) bool, work func(session) error) error {
	var found bool
	if s.owner, found = s.config.Providers.Owner(owner, has); !found {
		return errors.New("the worker's config no longer has the provider that began this upgrade")
	}
	return work(s)
}

func (c *Cluster) allowsCloudOnly(name string) error {
	if can := c.Providers.Abilities(); !c.AllowCloudOnly || !can.Replaces || can.Staged {
		return upgrade.Failf(upgrade.BadRequest, "--cloudonly needs a provider that replaces machines, and allowCloudOnly: true for %s in the worker's config", name)
	}
	return nil
}

// look takes the run's inventory, and misses any control-plane node that has left since the run began.
func (s session) look(ctx context.Context, run upgrade.Run, from survey.Cluster) (upgrade.Inventory, error) {
	inv, _, err := s.config.surveyOf(run).Look(ctx, from, run)
	s.compareWithBaseline(&inv)
	return inv, err
}

// lookLive is look for a decision about the control plane. It reads no cache, and asks etcd too.
func (s session) lookLive(ctx context.Context, run upgrade.Run) (upgrade.Inventory, error) {
	inv, _, err := s.config.surveyOf(run).Look(ctx, s.live, run)
	if err == nil {
		err = s.addEtcdFaults(ctx, run, &inv)
	}
	s.compareWithBaseline(&inv)
	return inv, err
}

// lookRanked is a look for the scheduler.
func (s session) lookRanked(ctx context.Context, run upgrade.Run) (upgrade.Inventory, error) {
	inv, err := s.look(ctx, run, s.cached)
	if err == nil {
		err = s.ifKubernetes(func() error { return s.view.Rank(ctx, &inv) })
	}
	return inv, err
}

// lookAtControlPlane is lookLive without the workers, the providers' word on the machines, and the baseline.
func (s session) lookAtControlPlane(ctx context.Context, run upgrade.Run) (upgrade.Inventory, error) {
	inv, err := s.cluster.ControlPlane(ctx, run)
	if err == nil {
		err = s.addEtcdFaults(ctx, run, &inv)
	}
	return inv, err
}

// lookAtMembers has all the faults that lookLive would. A provider that replaces machines needs every node to find its own.
func (s session) lookAtMembers(ctx context.Context, run upgrade.Run) (upgrade.Inventory, error) {
	if run.Provider.Replaces {
		return s.lookLive(ctx, run)
	}
	inv, err := s.lookAtControlPlane(ctx, run)
	s.compareWithBaseline(&inv)
	return inv, err
}

func (s session) compareWithBaseline(inv *upgrade.Inventory) {
	if !inv.NoKubernetes && s.locked != nil {
		inv.ControlPlaneFaults = append(inv.ControlPlaneFaults, s.locked.Baseline.MissingMembers(*inv)...)
		inv.NewFaults = s.locked.Baseline.NewFaults(inv.ControlPlaneFaults)
	}
}

// named is the session for one of several waits.
func (s session) named(waitName string) session {
	s.waitName = waitName
	return s
}

// afresh is the session for a wait that a retry begins again.
func (s session) afresh(waitName string) session {
	s.forget(waitName)
	return s.named(waitName)
}

// Until looks until the wait is over, a look fails, or the timeout has passed.
func (s session) Until(ctx context.Context, timeout upgrade.Duration, look wait.Look) error {
	return s.until(ctx, s.waitName, nil, timeout, s.whileHeld(look))
}

// untilChanged is Until for a wait that looks again when one of the topics changes, with a slow timer behind that.
func (s session) untilChanged(ctx context.Context, topics []feed.Topic, timeout upgrade.Duration, look wait.Look) error {
	changes, stop, err := s.view.Subscribe(ctx, topics...)
	if err != nil {
		return err
	}
	defer stop()
	return s.until(ctx, s.waitName, changes, timeout, s.whileHeld(look))
}

// whileHeld keeps a long wait, whose looks may act, from going on once another process may have the lock.
func (s session) whileHeld(look wait.Look) wait.Look {
	return func(ctx context.Context, waited time.Duration) (string, error) {
		if err := s.stillHeld(ctx); err != nil {
			return "", err
		}
		return look(ctx, waited)
	}
}

func (s session) stillHeld(ctx context.Context) error {
	if s.renewer == nil {
		return nil
	}
	return s.renewer.confirm(ctx)
}
