package autoscaling

import (
	"context"

	"github.com/refit-project/refit/internal/upgrade"
)

// Commit implements provider.Replacing. It does not bring back an image that was rolled back.
func (p *Provider) Commit(ctx context.Context, run upgrade.Run, name string) error {
	if g, err := p.lookAtGroup(ctx, run, name); err != nil || len(g.pinsIn(provisional)) == 0 {
		return err
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	g, err := p.lookAtGroup(ctx, run, name)
	if err != nil || len(g.pinsIn(rolledBack)) > 0 {
		return err
	}
	for _, pin := range g.pinsIn(provisional) {
		pin.state = kept
		if err := p.writePin(ctx, name, pin); err != nil {
			return err
		}
	}
	return nil
}

// RollBack implements provider.Replacing. The group goes back by number; Restore gives it its alias.
func (p *Provider) RollBack(ctx context.Context, run upgrade.Run, name string) (bool, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	return p.rollBack(ctx, run, name)
}

func (p *Provider) rollBack(ctx context.Context, run upgrade.Run, name string) (bool, error) {
	g, err := p.lookAtGroup(ctx, run, name)
	if err != nil {
		return false, err
	}
	pins := append(g.pinsIn(rolledBack), g.pinsIn(provisional)...)
	for _, pin := range pins {
		if pin.state == provisional {
			pin.state = rolledBack
			if err := p.writePin(ctx, name, pin); err != nil {
				return false, err
			}
		}
		if err := p.point(ctx, run, name, pin, pin.from); err != nil {
			return false, err
		}
		if g, err = p.lookAtGroup(ctx, run, name); err != nil {
			return false, err
		}
		tainted := g.warmWhere(func(i *instance) bool { return i.template == pin.template && i.version == pin.to })
		if err := p.dropWarm(ctx, tainted); err != nil {
			return false, err
		}
	}
	return len(pins) > 0, nil
}
