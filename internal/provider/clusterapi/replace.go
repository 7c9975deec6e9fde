package clusterapi

import (
	"context"
	"fmt"

	"github.com/refit-project/refit/internal/upgrade"
)

// Surge implements provider.Replacing.
func (p *Provider) Surge(ctx context.Context, run upgrade.Run, id string) error {
	return p.change(ctx, run, func(s *snapshot) error {
		if _, v := s.vacancy(id); v != nil {
			return nil
		}
		d, m := s.machine(id)
		if m == nil || m.deleting() {
			return upgrade.Failf(upgrade.NodeGone, "the Machine %s no longer exists", id)
		}
		d.open(&vacancy{ID: m.id(), UID: m.Metadata.UID, Surge: true})
		return d.sizer.of.save(ctx)
	})
}

// Successor implements provider.Replacing.
func (p *Provider) Successor(ctx context.Context, run upgrade.Run, id string) (successor, waitingFor string, err error) {
	waitingFor, err = p.step(ctx, run, func(s *snapshot) (string, error) {
		d, v := s.vacancy(id)
		if v == nil {
			return "", nil
		}
		next := v.successor
		// A surge does without a successor only if someone has taken the extra replica away again.
		if next == nil && d.missing() == 0 && d.shrink == nil && (!v.Surge || d.replicas <= v.Size) {
			return "", d.forgo(ctx, v)
		}
		if next == nil {
			return d.creating("a Machine"), nil
		}
		next.annotate(markReplaces, v.ID)
		if successor = next.Spec.ProviderID; successor == "" || !next.Status.is("Ready") {
			return next.explain(fmt.Sprintf("%s to be Ready", next), "Ready"), next.save(ctx)
		}
		return "", next.save(ctx)
	})
	return successor, waitingFor, err
}

// forgo closes a vacancy that the deployment does not need filled. A surge's stays, so that replicas is lowered.
func (d *deployment) forgo(ctx context.Context, v *vacancy) error {
	if !v.Surge {
		d.close(v)
	}
	return d.sizer.of.save(ctx)
}

// Withdraw implements provider.Replacing. Cluster API puts no worker behind a load balancer.
func (p *Provider) Withdraw(context.Context, upgrade.Run, string) (string, error) { return "", nil }

// Remove implements provider.Replacing.
func (p *Provider) Remove(ctx context.Context, run upgrade.Run, id string) (string, error) {
	return p.step(ctx, run, func(s *snapshot) (string, error) {
		d, v := s.vacancy(id)
		if v == nil {
			d, m := s.machine(id)
			if m == nil {
				return "", nil
			}
			d.open(&vacancy{ID: m.id(), UID: m.Metadata.UID})
			return m.going(), d.sizer.of.save(ctx)
		}
		switch old := d.old(v); {
		case d.shrinksFor(v):
			return d.continueShrink(ctx, v)
		case old == nil:
			return "", nil
		case v.Surge:
			return d.beginShrink(ctx, v, old)
		case !old.deleting():
			return old.going(), old.destroy(ctx)
		default:
			return old.going(), nil
		}
	})
}

func (m *machine) going() string {
	return m.explain(fmt.Sprintf("%s to be deleted", m), "Paused", "Deleting")
}

// Finish implements provider.Replacing.
func (p *Provider) Finish(ctx context.Context, run upgrade.Run, successor string) error {
	return p.change(ctx, run, func(s *snapshot) error {
		d, m := s.machine(successor)
		if m == nil {
			return nil
		}
		m.annotate(markDone, run.ID)
		if err := m.save(ctx); err != nil {
			return err
		}
		if v := find(d.vacancies, func(v *vacancy) bool { return v.successor == m }); v != nil {
			return d.forgo(ctx, v)
		}
		return nil
	})
}
