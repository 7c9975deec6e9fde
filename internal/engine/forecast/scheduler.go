package forecast

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Like Kubernetes's scheduler, this one does not look at every node of a large cluster.
const (
	nodesToScore  = 8
	nodesToSearch = 500
)

// misfit is why a pod fits no node. The later one says more, so it is the one that is told.
type misfit int

const (
	fits misfit = iota
	noSuitableNode
	byAffinity
	bySpread
	byHostPort
	// byResource is for the first resource, and the others follow it.
	byResource
)

// scheduler places pods by the hard rules of Kubernetes's, and by the strongest of its preferences.
type scheduler struct {
	chance
	resources resources
	// lowestPriority is that of the pods that most others can preempt.
	lowestPriority int32
	// looks counts the nodes that it has tried. It also makes each search start somewhere else.
	looks int
	// tight means that some pod did not fit a node for the sake of other pods, so that their order may matter.
	tight bool
}

func (s *scheduler) find(p *pod) (*host, misfit) {
	if home, why := s.search(p, false); home != nil || why < byResource || !p.preempts(s.lowestPriority) {
		return home, why
	}
	return s.search(p, true)
}

func (s *scheduler) search(p *pod, preempting bool) (best *host, why misfit) {
	fewest := make([]int, len(p.spreads))
	for i, spread := range p.spreads {
		fewest[i] = spread.fewest()
	}
	why = noSuitableNode
	var updated, outdated int
	for i, first := 0, s.looks; i < len(p.homes) && updated < nodesToScore && (best == nil || i < nodesToSearch); i++ {
		node := p.homes[(first+i)%len(p.homes)]
		if s.looks++; !node.open || node.outdated && (updated > 0 || outdated >= nodesToScore) {
			continue
		}
		if misfit := p.misfitOn(node, fewest, preempting); misfit != fits {
			why, s.tight = max(why, misfit), true
			continue
		}
		if node.outdated {
			outdated++
		} else {
			updated++
		}
		if best == nil || s.picks(p, node, best) {
			best = node
		}
	}
	return best, why
}

func (p *pod) misfitOn(node *host, fewest []int, preempting bool) misfit {
	for _, avoided := range p.avoids {
		if pods, _ := avoided.at(node); pods > 0 {
			return byAffinity
		}
	}
	for _, joined := range p.joins {
		firstOfItsKind := joined.total == 0 && slices.Contains(p.countedIn, joined)
		if pods, labelled := joined.at(node); !labelled || pods == 0 && !firstOfItsKind {
			return byAffinity
		}
	}
	for i, spread := range p.spreads {
		pods, labelled := spread.at(node)
		if slices.Contains(p.countedIn, spread.tally) {
			pods++
		}
		if !labelled || pods-fewest[i] > int(spread.MaxSkew) {
			return bySpread
		}
	}
	for _, port := range p.ports {
		if slices.ContainsFunc(node.pods, func(other *pod) bool { return slices.Contains(other.ports, port) }) {
			return byHostPort
		}
	}
	free := node.free
	if preempting {
		free = slices.Clone(free)
		for _, other := range node.pods {
			if other.priority() < p.priority() {
				free.add(other.needs, 1)
			}
		}
	}
	if lacking := free.lacks(p.needs); lacking >= 0 {
		return byResource + misfit(lacking)
	}
	return fits
}

// picks is prefers, but for the many weaker preferences of the real scheduler, which chance stands in for.
func (s *scheduler) picks(p *pod, a, b *host) bool {
	if a.outdated == b.outdated && oneIn(s.timing, 4) {
		return p.prefers(b, a)
	}
	return p.prefers(a, b)
}

// prefers ranks as the soft taint, the default spreading and the balancing of requests do, in the order of their weights.
func (p *pod) prefers(a, b *host) bool {
	if a.outdated != b.outdated {
		return b.outdated
	}
	siblings := func(node *host) (count int) {
		for _, other := range node.pods {
			if other.workload == p.workload {
				count++
			}
		}
		return count
	}
	return cmp.Or(cmp.Compare(siblings(a), siblings(b)), slices.Compare(b.free[1:], a.free[1:])) < 0
}

func (p *pod) priority() int32 { return ptr.Deref(p.Spec.Priority, 0) }

func (p *pod) preempts(priority int32) bool {
	return p.priority() > priority && ptr.Deref(p.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) != corev1.PreemptNever
}

func (s *scheduler) explain(p *pod, why misfit) string {
	switch {
	case why == noSuitableNode && len(p.Volumes) > 0:
		return "no other node suits its volumes, selectors and tolerations"
	case why == noSuitableNode:
		return "no other node suits its selectors and tolerations"
	case why == byAffinity:
		return "its affinity to other pods, or theirs to it, allows no other node"
	case why == bySpread:
		return "its topology spread constraint allows no other node"
	case why == byHostPort:
		return "its host port is taken on the other nodes"
	}
	return fmt.Sprintf("no other node has room for its request of %s", s.resources[why-byResource])
}

func (p *pod) land(node *host) {
	p.on, node.pods = node, append(node.pods, p)
	p.count(1)
}

func (p *pod) leave() {
	p.count(-1)
	p.on.pods = slices.DeleteFunc(p.on.pods, func(other *pod) bool { return other == p })
	p.left, p.on = p.on, nil
}

func (p *pod) count(pods int) {
	p.on.free.add(p.needs, int64(-pods))
	for _, t := range p.countedIn {
		t.add(p.on, pods)
	}
	if !p.serves {
		return
	}
	if p.workload.ready += pods; p.Budget != nil {
		p.Budget.spare += pods
	}
}
