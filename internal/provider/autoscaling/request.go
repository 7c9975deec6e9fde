package autoscaling

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// request records that an instance's group was made to launch a successor for it.
type request struct {
	// step is empty if there is no request.
	step step
	run  string
	// since is when it was first made, and tried when it was last, in Unix seconds by AWS's clock.
	since, tried int64
	// protected is from scale-in, which a detached instance forgets.
	protected bool
}

type step string

const (
	surged    step = "surge"
	removed   step = "remove"
	returning step = "return"
)

const requestFormat = "step=%s run=%s since=%d tried=%d protected=%t"

func readRequest(t tags) request {
	var r request
	if !t.scan(markRequest, requestFormat, &r.step, &r.run, &r.since, &r.tried, &r.protected) {
		return request{}
	}
	return r
}

func (p *Provider) writeRequest(ctx context.Context, run upgrade.Run, s *snapshot, i *instance, step step) error {
	r := i.request
	if r.step == "" {
		r = request{since: s.now, protected: i.protected}
		if err := p.noteWarm(ctx, i.group, s.now); err != nil {
			return err
		}
	}
	value := fmt.Sprintf(requestFormat, step, cmp.Or(run.ID, none), r.since, s.now, r.protected)
	return p.markInstances(ctx, tags{markGroup: i.group.name, markRequest: value}, i.id)
}

// match finds each request's successor: by its claim, or else oldest request to oldest newcomer. Every process
// comes to the same answer, so a successor is known before its claim is written.
func (s *snapshot) match(run upgrade.Run) {
	s.successors = map[string]*instance{}
	for _, g := range s.groups {
		for _, i := range g.instances {
			s.honourClaim(i)
		}
	}
	for _, g := range s.groups {
		if g.catchingUp() {
			continue // the order of its newcomers is not known yet
		}
		open := s.unanswered(run, g)
		slices.SortStableFunc(open, func(a, b *instance) int { return cmp.Compare(a.request.since, b.request.since) })
		newcomers := g.unclaimed()
		for _, i := range open {
			if at := slices.IndexFunc(newcomers, func(n *instance) bool { return n.arrival() >= i.request.since }); at >= 0 {
				s.successors[i.id], newcomers = newcomers[at], newcomers[at+1:]
			}
		}
	}
}

// unanswered returns the instances that wait for a successor.
func (s *snapshot) unanswered(run upgrade.Run, g *group) []*instance {
	return slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool {
		// EC2 lists terminated instances for a while, and those of earlier runs wait for nothing.
		return i.request.step == "" || s.successors[i.id] != nil || i.tags.has(markNoSuccessor) || i.leaving() && i.request.run != run.ID
	})
}

// honourClaim ignores a successor that died before its time, because the group launches another.
func (s *snapshot) honourClaim(i *instance) {
	id := i.tags[markReplaces]
	served := i.tags.has(markDone) || i.tags.has(markDiscarded) || i.request.step != ""
	if id == "" || i.leaving() && !served {
		return
	}
	if old := s.instances[id]; old != nil && i.arrival() < old.request.since {
		return // it answered an earlier request
	}
	if other := s.successors[id]; other == nil || other.leaving() {
		s.successors[id] = i
	}
}

// unclaimed returns the instances that could be successors, oldest first.
func (g *group) unclaimed() []*instance {
	free := slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool {
		return !i.counts() || i.state == "" || i.request.step != "" || i.tags.has(markReplaces) || i.tags.has(markDone) || i.tags.has(markSpare)
	})
	slices.SortStableFunc(free, func(a, b *instance) int { return cmp.Compare(a.arrival(), b.arrival()) })
	return free
}
