// Package survey completes a look at a cluster with the providers' word on each machine.
package survey

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

const parallelQuestions = 16

// Cluster is a kube.Cluster for a live look, or a kube.View for a cached one.
type Cluster interface {
	Inventory(ctx context.Context, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error)
}

// NoKubernetes is the Cluster of a cloud-only run.
type NoKubernetes struct{}

// Inventory has no nodes.
func (NoKubernetes) Inventory(context.Context, upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	return upgrade.Inventory{NoKubernetes: true}, nil, nil
}

// Survey remembers the costly answers for one run. Losing it costs only the asking.
type Survey struct {
	providers provider.List
	// updater owns the nodes that no other provider does. It may have no Update.
	updater provider.Provider

	needsWork sync.Map // by node UID
}

// New starts a survey that knows nothing yet.
func New(providers provider.List) *Survey {
	updater, _ := providers.Owner("", provider.Provider.Updates)
	return &Survey{providers: providers, updater: updater}
}

// Look takes an inventory and completes it. It also returns the nodes.
func (s *Survey) Look(ctx context.Context, cluster Cluster, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	inv, nodes, err := s.withReach(ctx, cluster, run)
	if err != nil {
		return inv, nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelQuestions)
	for i := range nodes {
		m, node := &inv.Machines[i], &nodes[i]
		if m.ID != "" || m.Terminating || m.Delegated || !run.Filter.Selects(*m) || m.Done || schedule.Outdated(run, *m) {
			continue
		}
		if m.Untouchable != "" && run.Kind == upgrade.KindPatch { // it cannot be asked, and must not pass for patched
			m.NeedsWork = true
			continue
		}
		if answer, known := s.needsWork.Load(node.UID); known {
			m.NeedsWork = answer == true
			continue
		}
		group.Go(func() error {
			return provider.Guard(func() (err error) {
				m.NeedsWork, err = s.Due(ctx, run, node)
				return err
			})
		})
	}
	return inv, nodes, group.Wait()
}

// Machines takes an inventory, and says only whose each machine is.
func (s *Survey) Machines(ctx context.Context, cluster Cluster, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	inv, nodes, err := cluster.Inventory(ctx, run)
	if err != nil {
		return inv, nil, err
	}
	replacers := s.providers.With(provider.Provider.Replaces)
	for i := range nodes {
		if inv.Machines[i].Owner = s.updater.Name; !s.updater.Updates() && len(replacers) > 0 {
			inv.Machines[i].Untouchable = "in none of the provider's groups"
		}
	}
	for _, owner := range replacers {
		if err := addRoster(ctx, owner, run, &inv, nodes); err != nil {
			return inv, nil, err
		}
	}
	for _, owner := range s.providers.With(func(p provider.Provider) bool { return p.HasStages() && p.Stages.Owns != nil }) {
		if err := addDelegated(ctx, owner, run, inv, nodes); err != nil {
			return inv, nil, err
		}
	}
	s.aim(run, inv)
	return inv, nodes, nil
}

// addDelegated marks the nodes that a platform rolls by itself.
func addDelegated(ctx context.Context, owner provider.Provider, run upgrade.Run, inv upgrade.Inventory, nodes []corev1.Node) error {
	owned, err := owner.Stages.Owns(ctx, run, nodes)
	for i := range nodes {
		m := &inv.Machines[i]
		if own, found := owned[m.Name]; found && m.ID == "" {
			m.Owner, m.Delegated, m.Pool, m.NeedsWork, m.Untouchable = owner.Name, true, cmp.Or(own.Pool, m.Pool), own.Outdated, own.Untouchable
			m.PlatformReplaces = owner.Stages.ReplacesNodes
		}
	}
	return err
}

// Due is Ask for a machine that has yet to have its turn. A patch takes every one, where there is nobody to ask.
func (s *Survey) Due(ctx context.Context, run upgrade.Run, node *corev1.Node) (bool, error) {
	if run.Kind == upgrade.KindPatch && !s.canAsk() {
		return true, nil
	}
	return s.Ask(ctx, run, node)
}

func (s *Survey) canAsk() bool { return s.updater.Updates() && s.updater.Update.NeedsWork != nil }

// Ask asks the provider afresh whether a machine needs work. One that is down, or in the middle of its
// update, and cannot answer is taken to need it.
func (s *Survey) Ask(ctx context.Context, run upgrade.Run, node *corev1.Node) (bool, error) {
	if !s.canAsk() || run.Kind == upgrade.KindRollback {
		return false, nil
	}
	needsWork, err := s.updater.Update.NeedsWork(ctx, JobFor(run, node))
	if err != nil && (!kube.Ready(node) || kube.InFlight(node)) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("asking whether %s needs an update: %w", node.Name, err)
	}
	s.needsWork.Store(node.UID, needsWork)
	return needsWork, nil
}

// JobFor describes a node to a provider.
func JobFor(run upgrade.Run, node *corev1.Node) upgrade.Job {
	return upgrade.Job{
		Cluster:    run.Cluster,
		UpgradeID:  run.ID,
		Version:    run.Target.For(kube.VersionOf(node)),
		Kind:       run.Kind,
		RebootOnly: run.RebootOnly,
		Present:    kube.VersionOf(node),
		BootID:     node.Status.NodeInfo.BootID,
		Attempt:    1,
		Node:       node.Name,
		NodeIP:     kube.AddressOf(node),
		ProviderID: node.Spec.ProviderID,
		Pool:       kube.PoolOf(node, run.Policy),
		Role:       kube.RoleOf(node),
	}
}
