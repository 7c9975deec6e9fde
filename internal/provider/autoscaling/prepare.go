package autoscaling

import (
	"cmp"
	"context"
	"fmt"

	"github.com/refit-project/refit/internal/upgrade"
)

// preparation is what a run settled on for a group. launches is the fingerprint, once the image is staged.
type preparation struct{ run, image, launches string }

const preparationFormat = "run=%s image=%s launches=%s"

func (g *group) preparation(run upgrade.Run) (preparation, bool) {
	var prepared preparation
	ok := g.tags.scan(markPrepared, preparationFormat, &prepared.run, &prepared.image, &prepared.launches)
	return prepared, ok && prepared.run == run.ID
}

// Prepare implements provider.Replacing.
func (p *Provider) Prepare(ctx context.Context, run upgrade.Run, name string) (string, error) {
	// Nearly every call finds nothing to do, and those need not queue.
	if step, waitingFor, err := p.nextPreparation(ctx, run, name); step == nil {
		return waitingFor, err
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	for {
		step, waitingFor, err := p.nextPreparation(ctx, run, name)
		if step == nil {
			return waitingFor, err
		}
		if err := step(); err != nil {
			return "", err
		}
	}
}

// nextPreparation returns the change that is due, if one is.
func (p *Provider) nextPreparation(ctx context.Context, run upgrade.Run, name string) (step func() error, waitingFor string, err error) {
	g, err := p.lookAtGroup(ctx, run, name)
	if err != nil {
		return nil, "", err
	}
	record := func(launches string) func() error {
		return func() error {
			return p.markGroup(ctx, name, markPrepared, fmt.Sprintf(preparationFormat, run.ID, cmp.Or(g.image, none), launches))
		}
	}
	prepared, begun := g.preparation(run)
	switch {
	case run.ID == "":
		return nil, "", upgrade.Failf(upgrade.BadRequest, "group %s cannot be prepared outside a run", name)
	case g.imageObstacle() != "":
		return nil, "", upgrade.Failf(upgrade.UpdateFailed, "%s", g.imageObstacle())
	case g.unresolved() != "":
		return nil, "EC2 to list " + g.unresolved(), nil
	case !begun:
		return record(none), "", nil
	case len(g.pinsIn(rolledBack)) > 0:
		return nil, "", upgrade.Failf(upgrade.UpdateFailed, "the new image of group %s has been rolled back", name)
	case prepared.launches != none && (prepared.launches != g.fingerprint() || len(g.unstaged()) > 0):
		return nil, "", upgrade.Failf(upgrade.UpdateFailed, "what group %s launches was changed during the upgrade; start another to roll that out", name)
	case len(g.threats()) > 0:
		return func() error { return p.suspendThreats(ctx, run, g) }, "", nil
	case g.reservationIsBehind():
		return func() error { _, err := p.updateReservation(ctx, run, name); return err }, "", nil
	case len(g.unstaged()) > 0:
		return func() error { return p.stage(ctx, run, g, g.unstaged()[0]) }, "", nil
	case prepared.launches == none:
		return record(g.fingerprint()), "", nil
	case len(g.staleWarm()) > 0:
		return func() error { return p.dropWarm(ctx, g.staleWarm()) }, "", nil
	}
	return nil, "", nil
}

// stage has one launch of the group use the configured image, provisionally.
func (p *Provider) stage(ctx context.Context, run upgrade.Run, g *group, l launch) error {
	if err := p.holdFollowers(ctx, run, l.template); err != nil {
		return err
	}
	pin := g.pinFor(l)
	pin.state, pin.image = provisional, g.image
	if err := p.writePin(ctx, g.name, pin); err != nil {
		return err
	}
	staged, err := p.makeStaged(ctx, run, g.name, pin)
	if err != nil {
		return err
	}
	pin.to = staged.number
	if err := p.writePin(ctx, g.name, pin); err != nil {
		return err
	}
	return p.point(ctx, run, g.name, pin, pin.to)
}

// holdFollowers gives each group on $Latest the number that this stands for, or it would launch a new version at once.
func (p *Provider) holdFollowers(ctx context.Context, run upgrade.Run, template string) error {
	s, err := p.look(ctx, run)
	if err != nil {
		return err
	}
	for _, g := range s.ours() {
		for _, l := range g.launches {
			if l.reference != (reference{template, aliasLatest}) {
				continue
			}
			pin := g.pinFor(l)
			if err := p.writePin(ctx, g.name, pin); err != nil {
				return err
			}
			if err := p.point(ctx, run, g.name, pin, pin.from); err != nil {
				return err
			}
			break
		}
	}
	return nil
}
