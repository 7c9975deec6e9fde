package autoscaling

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// reservation is the part of a group's desired capacity that refit has added for spare workers. It is a number of
// places and never a size to go back to, so that an autoscaler's changes stay.
type reservation struct {
	places int
	// since is when it began, in Unix seconds by AWS's clock.
	since int64

	// Each place has a claimed spare, has a newcomer, or is unlaunched; or else the group has been scaled in.
	claimed, newcomers []*instance
	unlaunched         int
}

const reservationFormat = "places=%d since=%d"

func (r reservation) includes(i *instance) bool {
	return slices.Contains(r.claimed, i) || slices.Contains(r.newcomers, i)
}

// vacant counts the places that have no claimed spare.
func (r reservation) vacant() int { return max(r.places-len(r.claimed), 0) }

// reservationOf serves spares last: a newcomer is one only if neither a request nor the group's own size needs it.
func (s *snapshot) reservationOf(run upgrade.Run, g *group) reservation {
	var r reservation
	g.tags.scan(markReserved, reservationFormat, &r.places, &r.since)
	for _, i := range g.instances {
		if i.tags.has(markSpare) && i.counts() {
			r.claimed = append(r.claimed, i)
		}
	}
	if r.vacant() == 0 {
		return r
	}
	r.unlaunched = min(r.vacant(), max(g.missing()-len(s.unanswered(run, g)), 0))
	if g.catchingUp() {
		return r
	}
	successors := slices.Collect(maps.Values(s.successors))
	free := slices.DeleteFunc(g.unclaimed(), func(i *instance) bool { return i.arrival() < r.since || slices.Contains(successors, i) })
	r.newcomers = free[:min(len(free), r.vacant()-r.unlaunched)]
	return r
}

// reservationIsBehind reports whether updateReservation has work to do.
func (g *group) reservationIsBehind() bool {
	interrupted := g.tags.has(markResizing) || g.tags.has(markSuspended+processLaunch)
	return g.tags.has(markReserved) && (interrupted || len(g.reservation.newcomers) > 0 || g.scaledIn())
}

// scaledIn reports whether someone has taken away a spare's place, as an autoscaler does if no node comes of it.
func (g *group) scaledIn() bool {
	return g.full() && g.reservation.vacant() > len(g.reservation.newcomers)
}

// updateReservation brings the marks up to date with the group, and returns it. The caller holds p.changing.
func (p *Provider) updateReservation(ctx context.Context, run upgrade.Run, name string) (*group, error) {
	if err := p.finishResizing(ctx, run, name); err != nil {
		return nil, err
	}
	p.claiming.Lock()
	defer p.claiming.Unlock()
	g, err := p.lookAtGroup(ctx, run, name)
	if err != nil {
		return nil, err
	}
	r := g.reservation
	for _, i := range r.newcomers {
		if err := p.markInstances(ctx, tags{markSpare: "true"}, i.id); err != nil {
			return nil, err
		}
	}
	// Left open, the place would go to the autoscaler's next instance.
	if g.scaledIn() {
		if err := p.writeReservation(ctx, name, len(r.claimed)+len(r.newcomers), r.since); err != nil {
			return nil, err
		}
	}
	return p.lookAtGroup(ctx, run, name)
}

func (p *Provider) writeReservation(ctx context.Context, name string, places int, since int64) error {
	return p.markGroup(ctx, name, markReserved, fmt.Sprintf(reservationFormat, places, since))
}
