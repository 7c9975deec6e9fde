package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// slots is the workers in flight, with the rules that admit one more.
type slots struct {
	budget *budget
	size   int
	flying []upgrade.Machine
	proven map[string]bool // pools in which a node has passed every gate
	// untested are the pools with workloads to move, in which none has yet run on an updated node.
	untested map[string]bool

	disruptions disruptions
}

func (s *slots) next(run upgrade.Run, inv upgrade.Inventory, state State, pending []upgrade.Machine) (start []upgrade.Start, blocked string) {
	if oldest := inv.OldestAPIServer(); oldest.CompareMinor(run.Target.Version) < 0 && !inv.NoKubernetes {
		return nil, fmt.Sprintf("an API server is still on %s, and no kubelet may be ahead of it", oldest)
	}
	down := relapsed(run, inv)
	stopper := slices.IndexFunc(down, func(m upgrade.Machine) bool { return !slices.Contains(state.Skipped, m.Name) })
	if (len(inv.NewFaults) > 0 || stopper >= 0) && len(state.InFlight) > 0 {
		return nil, ""
	}
	if len(inv.NewFaults) > 0 {
		return nil, "the control plane is not healthy: " + upgrade.Describe(inv.NewFaults)
	}
	if stopper >= 0 {
		return nil, fmt.Sprintf("%s was upgraded, and is now %s", down[stopper].Name, down[stopper].Health)
	}
	for candidates := s.candidates(pending); len(state.InFlight)+len(start) < s.size; {
		best := s.best(candidates)
		if best == nil {
			break
		}
		start, best.out = append(start, s.take(*best.Machine)), true
		start[len(start)-1].Relapsed = len(down)
	}
	if len(start) > 0 || len(state.InFlight) > 0 {
		return start, ""
	}
	return nil, s.explain(pending)
}

// relapsed are the finished nodes that are down again. Whatever took them down may do the same to the next. A machine
// that is replaced may just have been scaled away.
func relapsed(run upgrade.Run, inv upgrade.Inventory) []upgrade.Machine {
	return upgrade.Where(inv.Machines, func(m upgrade.Machine) bool {
		return m.Done && m.Health != upgrade.Healthy && !m.Ignored && !m.Leaving && !run.Provider.Replaces
	})
}

// narrowed lists the pools that keep a slot empty only because they are untested.
func (s *slots) narrowed(pending []upgrade.Machine) (pools []string) {
	for _, flying := range s.flying {
		pool := flying.Pool
		waits := func(m upgrade.Machine) bool {
			started := slices.ContainsFunc(s.flying, func(other upgrade.Machine) bool { return other.Name == m.Name })
			return m.Pool == pool && !started && (s.budget.allows(m) || s.budget.allowsSurge(m))
		}
		if len(s.flying) < s.size && s.proven[pool] && s.untested[pool] && slices.ContainsFunc(pending, waits) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// candidate remembers what a decision has found out about a machine. As others are taken, its wait can only grow, and
// once it does not fit it will not again.
type candidate struct {
	*upgrade.Machine
	// rank is the same for equals.
	rank, wait int
	out        bool
}

// best picks the first candidate that fits or, among its equals, the one whose drain would wait least. It is nil if none fits.
func (s *slots) best(candidates []candidate) (best *candidate) {
	for i := range candidates {
		c := &candidates[i]
		if best != nil && (best.wait == 0 || c.rank != best.rank) {
			break
		}
		if c.out || best != nil && c.wait >= best.wait {
			continue
		}
		if c.wait, c.out = s.disruptions.wait(*c.Machine), !s.fits(*c.Machine); !c.out && (best == nil || c.wait < best.wait) {
			best = c
		}
	}
	return best
}

func (s *slots) fits(m upgrade.Machine) bool {
	// A canary that can surge must, so that a bad image costs no healthy node.
	inBudget := s.budget.allowsSurge(m) || s.budget.allows(m) && (s.proven[m.Pool] && !m.MustSurge || !s.budget.canSurge(m))
	return inBudget && s.admits(m)
}

func (s *slots) take(m upgrade.Machine) upgrade.Start {
	start := startOf(m, !s.proven[m.Pool])
	if start.Surge = s.budget.allowsSurge(m); start.Surge {
		s.budget.surge(m)
	} else {
		s.budget.take(m)
	}
	s.flying = append(s.flying, m)
	s.disruptions.take(m)
	return start
}

// explain says why none of the machines can start.
func (s *slots) explain(pending []upgrade.Machine) string {
	var reasons []string
	explained := map[string]bool{}
	for _, m := range pending {
		switch {
		case !canStart(m):
			reasons = append(reasons, fmt.Sprintf("%s is %s", m.Name, m.Health))
		case !explained[m.Pool] && (!s.budget.allows(m) || s.budget.canSurge(m) && !s.budget.allowsSurge(m)):
			reasons, explained[m.Pool] = append(reasons, s.budget.explain(m)), true
		}
	}
	return upgrade.Clauses(reasons)
}

func newSlots(run upgrade.Run, inv upgrade.Inventory, state State, pending []upgrade.Machine) *slots {
	s := &slots{budget: newBudget(run.Policy, inv, state), flying: inFlight(inv, state), proven: map[string]bool{}, untested: map[string]bool{}}
	s.disruptions = disruptionsLeft(inv, s.flying)
	s.size = min(max(1, s.budget.limits.Total+s.budget.limits.Surge), upgrade.MaxSlots)
	// Without its Node there is no telling whether a machine in flight is a canary, or which zone it is in.
	if run.Interactive || len(s.flying) < len(state.InFlight) {
		s.size = 1
	}
	for _, m := range slices.Concat(pending, s.flying) {
		s.untested[m.Pool] = s.untested[m.Pool] || m.RunsReplicas
	}
	for _, m := range inv.Machines {
		if isWorker(m) && m.Done {
			s.proven[m.Pool] = true
			s.untested[m.Pool] = s.untested[m.Pool] && !m.RunsReplicas
		}
	}
	return s
}

// candidates are the machines whose turn it is, best first.
func (s *slots) candidates(pending []upgrade.Machine) (candidates []candidate) {
	priority := upgrade.PriorityDeferred
	for _, m := range s.flying {
		priority = min(priority, m.Priority)
	}
	for i := range pending {
		if m := &pending[i]; canStart(*m) {
			candidates, priority = append(candidates, candidate{Machine: m}), min(priority, m.Priority)
		}
	}
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return c.Priority > priority })
	slices.SortStableFunc(candidates, s.compare)
	for i := 1; i < len(candidates); i++ {
		candidates[i].rank = candidates[i-1].rank + s.compare(candidates[i], candidates[i-1])
	}
	return candidates
}

func (s *slots) compare(a, b candidate) int {
	return cmp.Or(
		trueFirst(a.OutOfService(), b.OutOfService()),   // frees budget
		trueFirst(!s.proven[a.Pool], !s.proven[b.Pool]), // opens a pool
		cmp.Compare(a.Topology, b.Topology),             // finishes one zone before the next
		trueFirst(s.tests(*a.Machine), s.tests(*b.Machine)),
	)
}

// tests reports whether the machine's pods would be the first to run on an updated node of its pool.
func (s *slots) tests(m upgrade.Machine) bool {
	return s.proven[m.Pool] && s.untested[m.Pool] && m.RunsReplicas
}

func (s *slots) admits(m upgrade.Machine) bool {
	for _, other := range s.flying {
		twoCanaries := !s.proven[m.Pool] && !s.proven[other.Pool]
		// Two that were put off may be what each other waited for.
		twoDeferred := m.Priority == upgrade.PriorityDeferred && other.Priority == upgrade.PriorityDeferred
		if twoCanaries || twoDeferred || s.untested[m.Pool] && other.Pool == m.Pool || other.Topology != m.Topology {
			return false
		}
	}
	return true
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
