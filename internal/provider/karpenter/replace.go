package karpenter

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// Roster implements provider.Replacer. Every look at the cluster passes here, so this is where a lost hold stops the run.
func (p *Provider) Roster(ctx context.Context, run upgrade.Run) (roster upgrade.Roster, err error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return roster, explain(run, err)
	}
	for _, pool := range s.pools {
		if run.ID != "" && pool.Annotations[markHold] == run.ID && !pool.held() {
			return roster, errHoldLost(pool)
		}
		for _, c := range pool.claims {
			if c.leaving() && c.id() != "" {
				roster.Terminating = append(roster.Terminating, c.id())
			}
		}
		live := pool.live()
		roster.Groups = append(roster.Groups, upgrade.Group{Name: pool.Name, Role: upgrade.Worker, Max: len(live), FollowsControlPlane: true, Hold: pool.describeHold()})
		for _, c := range live {
			instance := upgrade.Instance{
				ID: c.id(), Group: pool.Name, LaunchedAt: c.CreationTimestamp.Time, InService: c.is("Initialized"), Outdated: pool.outdated(c),
				Replaces: pool.predecessorOf(c), Done: run.ID != "" && c.Annotations[markDone] == run.ID, MustSurge: true, Reclaimable: true,
			}
			if pool.Spec.Replicas != nil {
				instance.Untouchable = "in a static NodePool, which takes no successor beside them"
			}
			roster.Instances = append(roster.Instances, instance)
		}
	}
	return roster, nil
}

// InstanceID implements provider.Replacer.
func (*Provider) InstanceID(providerID string) string { return instanceID(providerID) }

// Prepare implements provider.Replacer. A successor that is launched before the node class has followed the control plane has the old version.
func (p *Provider) Prepare(ctx context.Context, run upgrade.Run, name string) (string, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(s.pools, func(pool *nodePool) bool { return pool.Name == name })
	if i < 0 {
		return "", upgrade.Failf(upgrade.NodeGone, "the NodePool %s no longer exists", name)
	}
	pool := s.pools[i]
	if !pool.held() && run.Provider.Holds && pool.CreationTimestamp.Time.Before(run.StartedAt) {
		return "", errHoldLost(pool)
	}
	if err := s.hold(ctx, pool, run.ID, pool.Annotations[markHoldFor]); err != nil || run.Kind != upgrade.KindUpgrade {
		return "", err
	}
	kubelets, err := s.kubelets(ctx)
	if behind := pool.behind(kubelets, run.Target.Version); len(behind) > 0 && !pool.launchesFor(run.Target.Version, behind) {
		return fmt.Sprintf("the node class %s to have an image of %s, which Karpenter looks for every 5 minutes", pool.template.NodeClassRef.Name, run.Target.Version.MajorMinor()), nil
	}
	return "", err
}

// Commit implements provider.Replacer. The image is the node class's, and refit never changes that.
func (*Provider) Commit(context.Context, upgrade.Run, string) error { return nil }

// RollBack implements provider.Replacer, likewise.
func (*Provider) RollBack(context.Context, upgrade.Run, string) (bool, error) { return false, nil }

// Withdraw implements provider.Replacer. Karpenter's nodes are in no group that a load balancer follows.
func (*Provider) Withdraw(context.Context, upgrade.Run, string) (string, error) { return "", nil }

// Remove implements provider.Replacer.
func (p *Provider) Remove(ctx context.Context, run upgrade.Run, id string) (string, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return "", err
	}
	_, c := s.find(id)
	return s.remove(ctx, c)
}

// Discard implements provider.Replacer.
func (p *Provider) Discard(ctx context.Context, run upgrade.Run, surplus string) (string, error) {
	return p.Remove(ctx, run, surplus)
}

// Finish implements provider.Replacer.
func (p *Provider) Finish(ctx context.Context, run upgrade.Run, successor string) error {
	s, err := p.look(ctx, run)
	if err != nil {
		return err
	}
	pool, c := s.find(successor)
	if c == nil {
		return nil
	}
	if err := s.patch(ctx, nodeClaims, c.Name, marking(markDone, &run.ID)); err != nil || pool.predecessorOf(c) == "" {
		return err
	}
	return s.forgetSuccessor(ctx, pool, pool.predecessorOf(c))
}

// Unsettled implements provider.Replacer.
func (p *Provider) Unsettled(ctx context.Context, run upgrade.Run) (ids []string, err error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return nil, unlessUnusable(run, err)
	}
	for _, pool := range s.pools {
		for _, id := range pool.replacing() {
			if _, old := s.find(id); old != nil && !old.leaving() {
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}

// Restore implements provider.Replacer.
func (p *Provider) Restore(ctx context.Context, run upgrade.Run) (changed int, err error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return 0, unlessUnusable(run, err)
	}
	kubelets, err := s.kubelets(ctx)
	server, versionErr := s.ServerVersion(ctx)
	if err := cmp.Or(err, versionErr); err != nil {
		return 0, err
	}
	undo := func(failed error) { changed, err = changed+1, cmp.Or(err, failed) }
	for _, pool := range s.pools {
		if pool.marked() {
			undo(s.settleHold(ctx, pool, kubelets, server))
		}
		for _, id := range pool.replacing() {
			if pool.successorOf(id) == nil {
				undo(s.forgetSuccessor(ctx, pool, id))
			}
		}
		for _, c := range upgrade.Where(pool.claims, func(c *nodeClaim) bool { return c.Annotations[markDone] != "" }) {
			undo(s.patch(ctx, nodeClaims, c.Name, marking(markDone, nil)))
		}
	}
	return changed, err
}

// Launches is part of a provider.Provider. It has the version and the image of each pool's oldest machine.
func (p *Provider) Launches(ctx context.Context, run upgrade.Run, inv upgrade.Inventory) (map[string]upgrade.Launch, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return nil, err
	}
	launches := map[string]upgrade.Launch{}
	for _, m := range inv.Machines {
		pool, c := s.find(m.ID)
		if m.ID == "" || c == nil || m.Version.IsZero() || !selects(run, pool) || !run.Whole().Target.Wants(m) {
			continue
		}
		if known, found := launches[pool.Name]; !found || m.Version.Compare(known.Version) < 0 {
			launches[pool.Name] = upgrade.Launch{Version: m.Version, Image: c.Status.ImageID}
		}
	}
	return launches, nil
}
