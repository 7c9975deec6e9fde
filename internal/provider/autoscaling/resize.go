package autoscaling

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// resizing is a change of a group's desired capacity, and the places that its reservation has afterwards.
type resizing struct {
	from, to, places int
	// spare is the instance whose termination makes the change, or none.
	spare string
}

const resizingFormat = "from=%d to=%d places=%d spare=%s"

// withoutLaunches calls change with Launch suspended. No instance can then arrive for a place that is being taken
// away, and after a crash, the resumption is a later write to wait for before judging what was done.
func (p *Provider) withoutLaunches(ctx context.Context, run upgrade.Run, g *group, change func(*group) error) (err error) {
	name := g.name
	defer func() { err = errors.Join(err, p.resume(ctx, run, name, processLaunch)) }()
	if err := p.suspend(ctx, run, g, processLaunch); err != nil {
		return err
	}
	if g, err = p.lookAtGroup(ctx, run, name); err != nil {
		return err
	}
	return change(g)
}

// resize is called without launches. An error that leaves the outcome in doubt also leaves the mark.
func (p *Provider) resize(ctx context.Context, g *group, r resizing) error {
	if err := p.markGroup(ctx, g.name, markResizing, fmt.Sprintf(resizingFormat, r.from, r.to, r.places, r.spare)); err != nil {
		return err
	}
	var err error
	var made bool
	doing := "setting the desired capacity of group " + g.name
	if r.spare == none {
		err = p.setDesired(ctx, g.name, r.to)
		made = err == nil
	} else {
		doing, err = "terminating "+r.spare, p.terminateMember(ctx, r.spare, r.to < r.from)
		made = p.unseen.wasTerminated(r.spare)
	}
	if err != nil && !refused(err) {
		return explain(doing, err)
	}
	return errors.Join(explain(doing, err), p.closeResizing(ctx, g, r, made))
}

func (p *Provider) closeResizing(ctx context.Context, g *group, r resizing, made bool) error {
	if made {
		if err := p.writeReservation(ctx, g.name, r.places, g.reservation.since); err != nil {
			return err
		}
	}
	return p.unmarkGroup(ctx, g.name, markResizing)
}

// finishResizing ends any change of size that a crash cut short, and must come before the next.
func (p *Provider) finishResizing(ctx context.Context, run upgrade.Run, name string) error {
	if err := p.finishShrinking(ctx, run, name); err != nil {
		return err
	}
	g, err := p.lookAtGroup(ctx, run, name)
	var r resizing
	if err != nil || !g.tags.has(markResizing) {
		return err
	}
	known := g.tags.scan(markResizing, resizingFormat, &r.from, &r.to, &r.places, &r.spare)
	return p.closeResizing(ctx, g, r, known && r.showsIn(g))
}

// showsIn errs towards leaving the group larger, if an autoscaler has changed its size too.
func (r resizing) showsIn(g *group) bool {
	switch {
	case r.spare != none:
		return !slices.ContainsFunc(g.instances, func(i *instance) bool { return i.id == r.spare && i.counts() })
	case r.to > r.from:
		return g.desired >= r.to
	}
	return g.desired != r.from
}
