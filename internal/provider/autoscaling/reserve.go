package autoscaling

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// Reserve implements provider.Reserver. It asks every group before it waits for any.
func (p *Provider) Reserve(ctx context.Context, run upgrade.Run, pools []string) (waitingFor string, err error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	s, err := p.look(ctx, run)
	if err != nil {
		return "", err
	}
	for _, g := range s.ours() {
		if !slices.Contains(pools, g.name) || g.role != upgrade.Worker || g.weighted() {
			continue
		}
		words, err := p.reserveIn(ctx, run, g.name, s.now)
		if err != nil {
			return "", err
		}
		waitingFor = cmp.Or(waitingFor, words)
	}
	return waitingFor, nil
}

func (p *Provider) reserveIn(ctx context.Context, run upgrade.Run, name string, now int64) (string, error) {
	g, err := p.updateReservation(ctx, run, name)
	if err != nil {
		return "", err
	}
	r := g.reservation
	if r.places < run.Policy.SpareWorkers {
		return fmt.Sprintf("group %s to launch an instance", name), p.addPlaces(ctx, run, g, now)
	}
	if r.vacant() > 0 {
		return p.whyNoLaunch(ctx, g, r.since)
	}
	for _, i := range r.claimed {
		if waitingFor := i.starting(); waitingFor != "" {
			return waitingFor, nil
		}
	}
	return "", nil
}

func (p *Provider) addPlaces(ctx context.Context, run upgrade.Run, g *group, now int64) error {
	if !g.tags.has(markReserved) {
		if err := p.writeReservation(ctx, g.name, 0, now); err != nil {
			return err
		}
	}
	if err := p.noteWarm(ctx, g, now); err != nil {
		return err
	}
	if err := p.suspendThreats(ctx, run, g); err != nil {
		return err
	}
	more := run.Policy.SpareWorkers - g.reservation.places
	if err := p.makeRoom(ctx, run, g, more); err != nil {
		return err
	}
	return p.withoutLaunches(ctx, run, g, func(g *group) error {
		if g.desired+more > g.max {
			return nil // an autoscaler has taken the room, and the next call makes more
		}
		return p.resize(ctx, g, resizing{from: g.desired, to: g.desired + more, places: run.Policy.SpareWorkers, spare: none})
	})
}

// Spares implements provider.Reserver. It lists those that Reserve, Prepare or StopReserving has claimed. Dead ones
// come first: their Nodes may be left, and their pods hold up the drains of the others.
func (p *Provider) Spares(ctx context.Context, run upgrade.Run) ([]upgrade.Spare, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return nil, err
	}
	var dead, alive []upgrade.Spare
	for _, g := range s.ours() {
		for _, i := range g.instances {
			switch {
			case !i.tags.has(markSpare):
			case i.leaving():
				dead = append(dead, upgrade.Spare{ID: i.id})
			case i.counts():
				alive = append(alive, upgrade.Spare{ID: i.id})
			}
		}
	}
	return append(dead, alive...), nil
}
