package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// window is the workers in flight, with the rules that admit one more.
type window struct {
	budget *budget
	size   int
	flying []upgrade.Machine
	proven map[string]bool // pools in which a node has passed every gate
	// untested are the pools with workloads to move, in which none has yet run on an updated node.
	untested map[string]bool

	disruptions disruptions
}

func (w *window) next(run upgrade.Run, inv upgrade.Inventory, state State, pending []upgrade.Machine) (start []Start, blocked string) {
	if oldest := inv.OldestAPIServer(); oldest.CompareMinor(run.Target) < 0 && !run.CloudOnly {
		return nil, fmt.Sprintf("an API server is still on %s, and no kubelet may be ahead of it", oldest)
	}
	// Whatever took it down may do the same to the next. A machine that is replaced may just have been scaled away.
	relapsed := slices.IndexFunc(inv.Machines, func(m upgrade.Machine) bool {
		return m.Done && m.Health != upgrade.Healthy && !m.Ignored && !run.Provider.Replaces && !slices.Contains(state.Skipped, m.Name)
	})
	if (len(inv.NewFaults) > 0 || relapsed >= 0) && len(state.InFlight) > 0 {
		return nil, ""
	}
	if len(inv.NewFaults) > 0 {
		return nil, "the control plane is not healthy: " + upgrade.Describe(inv.NewFaults)
	}
	if relapsed >= 0 {
		return nil, fmt.Sprintf("%s was upgraded, and is now %s", inv.Machines[relapsed].Name, inv.Machines[relapsed].Health)
	}
	for candidates := w.candidates(pending); len(state.InFlight)+len(start) < w.size; {
		i := w.best(candidates)
		if i < 0 {
			break
		}
		start = append(start, w.take(candidates[i]))
		candidates = slices.Delete(candidates, i, i+1)
	}
	if len(start) > 0 || len(state.InFlight) > 0 {
		return start, ""
	}
	return nil, w.explain(pending)
}

// narrowed lists the pools that keep a slot empty only because they are untested.
func (w *window) narrowed(pending []upgrade.Machine) (pools []string) {
	for _, flying := range w.flying {
		pool := flying.Pool
		waits := func(m upgrade.Machine) bool {
			started := slices.ContainsFunc(w.flying, func(other upgrade.Machine) bool { return other.Name == m.Name })
			return m.Pool == pool && !started && (w.budget.allows(m) || w.budget.allowsSurge(m))
		}
		if len(w.flying) < w.size && w.proven[pool] && w.untested[pool] && slices.ContainsFunc(pending, waits) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// best picks the first candidate that fits or, among its equals, the one whose drain would wait least. It is -1 if none fits.
func (w *window) best(candidates []upgrade.Machine) int {
	best, leastWait := -1, 0
	for i, m := range candidates {
		if best >= 0 && (leastWait == 0 || w.compare(m, candidates[best]) != 0) {
			break
		}
		if wait := w.disruptions.wait(m); (best < 0 || wait < leastWait) && w.fits(m) {
			best, leastWait = i, wait
		}
	}
	return best
}

func (w *window) fits(m upgrade.Machine) bool {
	// A canary that can surge must, so that a bad image costs no healthy node.
	inBudget := w.budget.allowsSurge(m) || w.budget.allows(m) && (w.proven[m.Pool] || !w.budget.canSurge(m))
	return inBudget && w.admits(m)
}

func (w *window) take(m upgrade.Machine) Start {
	start := startOf(m, !w.proven[m.Pool])
	if start.Surge = w.budget.allowsSurge(m); start.Surge {
		w.budget.surge(m)
	} else {
		w.budget.take(m)
	}
	w.flying = append(w.flying, m)
	w.disruptions.take(m)
	return start
}

// explain says why none of the machines can start.
func (w *window) explain(pending []upgrade.Machine) string {
	var reasons []string
	explained := map[string]bool{}
	for _, m := range pending {
		switch {
		case !canStart(m):
			reasons = append(reasons, fmt.Sprintf("%s is %s", m.Name, m.Health))
		case !explained[m.Pool] && (!w.budget.allows(m) || w.budget.canSurge(m) && !w.budget.allowsSurge(m)):
			reasons, explained[m.Pool] = append(reasons, w.budget.explain(m)), true
		}
	}
	return upgrade.Clauses(reasons)
}

func newWindow(run upgrade.Run, inv upgrade.Inventory, state State, pending []upgrade.Machine) *window {
	w := &window{budget: newBudget(run.Policy, inv, state), flying: inFlight(inv, state), proven: map[string]bool{}, untested: map[string]bool{}}
	w.disruptions = disruptionsLeft(inv, w.flying)
	w.size = min(max(1, w.budget.limits.Total+w.budget.limits.Surge), upgrade.MaxWindow)
	// Without its Node there is no telling whether a machine in flight is a canary, or which zone it is in.
	if run.Interactive || len(w.flying) < len(state.InFlight) {
		w.size = 1
	}
	for _, m := range slices.Concat(pending, w.flying) {
		w.untested[m.Pool] = w.untested[m.Pool] || m.RunsReplicas
	}
	for _, m := range inv.Machines {
		if isWorker(m) && m.Done {
			w.proven[m.Pool] = true
			w.untested[m.Pool] = w.untested[m.Pool] && !m.RunsReplicas
		}
	}
	return w
}

// candidates are the machines whose turn it is, best first.
func (w *window) candidates(pending []upgrade.Machine) []upgrade.Machine {
	startable := slices.DeleteFunc(slices.Clone(pending), func(m upgrade.Machine) bool { return !canStart(m) })
	turn := upgrade.TurnDeferred
	for _, m := range slices.Concat(startable, w.flying) {
		turn = min(turn, m.Turn)
	}
	candidates := slices.DeleteFunc(startable, func(m upgrade.Machine) bool { return m.Turn > turn })
	slices.SortStableFunc(candidates, w.compare)
	return candidates
}

func (w *window) compare(a, b upgrade.Machine) int {
	return cmp.Or(
		trueFirst(a.OutOfService(), b.OutOfService()),   // frees budget
		trueFirst(!w.proven[a.Pool], !w.proven[b.Pool]), // opens a pool
		cmp.Compare(a.Topology, b.Topology),             // finishes one zone before the next
		trueFirst(w.tests(a), w.tests(b)),
	)
}

// tests reports whether the machine's pods would be the first to run on an updated node of its pool.
func (w *window) tests(m upgrade.Machine) bool {
	return w.proven[m.Pool] && w.untested[m.Pool] && m.RunsReplicas
}

func (w *window) admits(m upgrade.Machine) bool {
	for _, other := range w.flying {
		twoCanaries := !w.proven[m.Pool] && !w.proven[other.Pool]
		// Two that were put off may be what each other waited for.
		twoDeferred := m.Turn == upgrade.TurnDeferred && other.Turn == upgrade.TurnDeferred
		if twoCanaries || twoDeferred || w.untested[m.Pool] && other.Pool == m.Pool || other.Topology != m.Topology {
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
