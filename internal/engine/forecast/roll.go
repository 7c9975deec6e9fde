package forecast

import (
	"cmp"
	"slices"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/upgrade"
)

// maxLooks is a few seconds' worth of trying pods on nodes.
const maxLooks = 100_000_000

type roll struct {
	Cluster
	Forecast
	scheduler
	hosts  *Hosts
	flight []*draining
	// weighed counts the machines that its decisions have weighed. After mostLooks it is cut short.
	weighed, mostLooks int
	// twins are the nodes that have joined to take the pods of others.
	twins   map[*host]*host
	pending []*pod
	// preempted have lost their nodes to others since the pending pods were last placed.
	preempted []*pod
}

// draining is a machine in flight, and the pods that have yet to leave it.
type draining struct {
	*upgrade.Machine
	node *host
	pods []*pod
}

func (d *draining) drained() bool { return len(d.pods) == 0 }

// update takes a wave of machines, and any others in flight, to their ends. Each ends up done, or deferred.
func (r *roll) update(wave []*upgrade.Machine) {
	for r.cordon(wave); len(r.flight) > 0; {
		r.round()
	}
}

// freeASlot is update until the first has ended.
func (r *roll) freeASlot(wave []*upgrade.Machine) {
	r.cordon(wave)
	for taken := len(r.flight); taken > 0 && len(r.flight) == taken; {
		r.round()
	}
}

func (r *roll) cordon(wave []*upgrade.Machine) {
	r.CutShort = r.CutShort || r.looks > r.mostLooks
	for _, m := range wave {
		if node := r.hosts.named(m.Name); node == nil || r.CutShort {
			r.finish(m)
		} else {
			node.open = false
			pods := upgrade.Where(node.pods, func(p *pod) bool { return kube.Movable(p.Pod.Pod) })
			// A drain goes by name, which decides who gets the last of the room.
			slices.SortFunc(pods, func(a, b *pod) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })
			r.flight = append(r.flight, &draining{m, node, pods})
		}
	}
}

// round makes a pass of each drain. Unless chance has the timing, a drained node is back at once.
func (r *roll) round() {
	moved := false
	for _, d := range inAnyOrder(r.races, r.flight) {
		moved = r.pass(d, false) || moved
	}
	if moved = r.placePending() || moved; !moved && !slices.ContainsFunc(r.flight, (*draining).drained) {
		r.breakStall()
	}
	r.flight = slices.DeleteFunc(r.flight, func(d *draining) bool {
		back := d.drained() && (r.timing == nil || oneIn(r.timing, 3))
		if back {
			d.node.open, d.node.outdated = true, false
			r.finish(d.Machine)
		}
		return back
	})
	r.placePending()
}

func (r *roll) finish(m *upgrade.Machine) {
	m.Done, m.Cordoned, m.Health, m.Priority = true, false, upgrade.Healthy, upgrade.PriorityNormal
	if !m.Delegated {
		r.Order = append(r.Order, m.Name)
	}
}

// breakStall does what drains do when they run out of patience.
func (r *roll) breakStall() {
	if last := len(r.flight) - 1; last > 0 && r.flight[last].Priority != upgrade.PriorityDeferred {
		r.giveBack(last)
		return
	}
	for _, d := range r.flight {
		if r.pass(d, true) {
			r.placePending()
			return
		}
	}
	d := r.flight[0]
	if d.Priority != upgrade.PriorityDeferred {
		r.giveBack(0)
		return
	}
	for _, p := range d.pods {
		r.Stuck = append(r.Stuck, r.stuck(d, p))
	}
	for _, p := range d.pods { // so that the roll goes on, and shows what else would stop it
		if p.leave(); p.Moves {
			r.pending = append(r.pending, p)
		}
	}
	d.pods = nil
}

func (r *roll) giveBack(i int) {
	r.flight[i].Priority, r.flight[i].node.open = upgrade.PriorityDeferred, true
	r.flight = slices.Delete(r.flight, i, i+1)
}

func (r *roll) stuck(d *draining, p *pod) Stuck {
	stuck := Stuck{Pod: p.Pod, Node: d.Name, ByBudget: p.Budget != nil && p.Budget.spare <= 0, ByChance: r.races != nil}
	if p.why != "" {
		stuck.Blocker = Homeless{p.Pod.Pod, p.why}
	}
	for _, other := range r.pending {
		if stuck.ByBudget && other.Budget == p.Budget || !stuck.ByBudget && other.workload == p.workload {
			stuck.Blocker = Homeless{other.Pod.Pod, other.why}
		}
	}
	return stuck
}

// pass reports whether any pod went. Impatient means that what only paces a drain gives way.
func (r *roll) pass(d *draining, impatient bool) bool {
	before := len(d.pods)
	d.pods = slices.DeleteFunc(d.pods, func(p *pod) bool { return r.remove(d, p, impatient) })
	return len(d.pods) < before
}

func (r *roll) remove(d *draining, p *pod, impatient bool) bool {
	if !p.Moves { // it finishes, or is evicted for good
		if p.heldByBudget() {
			return false
		}
		p.leave()
		return true
	}
	w, noHandoff := p.workload, p.NoHandoff
	guarded := p.serves && kube.LongRunning(p.Pod.Pod)
	last := guarded && w.ready == 1
	if guarded && !d.Delegated && !impatient && w.ready-1 < drain.MustStay(w.atStart, p.MaxUnavailable, p.Budget != nil) {
		return false
	}
	if last && noHandoff == "" && w.atStart == 1 {
		r.placeEvicted()
		if home := r.homeFor(p, d.node); home != nil {
			p.leave()
			r.land(p, home)
			r.Moves++
			return true
		}
		if noHandoff = p.why; !impatient || p.Insists {
			return false
		}
	}
	if last && p.Vital || p.heldByBudget() {
		return false
	}
	switch {
	case last && w.atStart == 1:
		r.Interrupted[w.Workload] = "it has one ready replica and gets no handoff: " + noHandoff
	case last:
		r.Interrupted[w.Workload] = "its replicas are all on one node, and the platform evicts them together"
	}
	if r.Moves++; !p.Returns {
		p.leave()
		r.pending = append(r.pending, p)
	}
	return true
}

func (p *pod) heldByBudget() bool { return p.serves && p.Budget != nil && p.Budget.spare <= 0 }

// placeEvicted places the replacements that reach the scheduler before that of a handoff which begins now. A StatefulSet's
// does so only if the old pod stops at once, but it is better to list an interruption than to miss one.
func (r *roll) placeEvicted() {
	r.pending = slices.DeleteFunc(r.pending, func(p *pod) bool { return p.why == "" && r.place(p) })
}

func (r *roll) place(p *pod) bool {
	home := r.homeFor(p, p.left)
	if home != nil {
		r.land(p, home)
	}
	return home != nil
}

// land preempts the least important pods of a full node. No drain paces that.
func (r *roll) land(p *pod, home *host) {
	for home != r.twins[p.left] && home.free.lacks(p.needs) >= 0 {
		lacking := home.free.lacks(p.needs)
		users := upgrade.Where(home.pods, func(other *pod) bool { return lacking < len(other.needs) && other.needs[lacking] > 0 })
		victim := slices.MinFunc(users, func(a, b *pod) int {
			return cmp.Or(cmp.Compare(a.priority(), b.priority()), cmp.Compare(b.needs[lacking], a.needs[lacking]))
		})
		if victim.leave(); victim.Moves {
			r.preempted = append(r.preempted, victim)
		}
		if victim.serves && victim.workload.ready == 0 {
			r.Interrupted[victim.workload.Workload] = "its last pod is preempted by one of " + p.workload.String()
		}
	}
	p.land(home)
}

// placePending reports whether any pod found a node.
func (r *roll) placePending() (placed bool) {
	for again := true; again; again = len(r.preempted) > 0 {
		r.pending, r.preempted = inAnyOrder(r.races, append(r.pending, r.preempted...)), nil
		before := len(r.pending)
		r.pending = slices.DeleteFunc(r.pending, r.place)
		placed = placed || len(r.pending) < before
	}
	for _, p := range r.pending {
		r.noteStranded(p)
		w := p.workload
		if _, named := r.Homeless[w.Workload]; !named {
			r.Homeless[w.Workload] = Homeless{p.Pod.Pod, p.why}
		}
		if r.Interrupted[w.Workload] != "" && w.ready == 0 && !p.left.open { // a preempted pod's node has not left
			r.Interrupted[w.Workload] = "it is down until its node is back: " + p.why
		}
	}
	return placed
}

func (r *roll) noteStranded(p *pod) {
	for _, affinity := range p.Volumes {
		volume := PodVolume{p.Pod.Pod, affinity}
		if p.unsuited && r.Stranded[volume] == "" && !r.hosts.Elsewhere(Placement{Tolerations: p.Spec.Tolerations}.And(affinity), p.left.Name) {
			r.Stranded[volume] = p.left.Name
		}
	}
}

// homeFor notes in the pod why there is none.
func (r *roll) homeFor(p *pod, from *host) *host {
	home, why := r.find(p)
	if home == nil && r.Grows[from.Name] {
		if r.twins[from] == nil {
			r.twins[from] = from.twin()
		}
		if suiting := PlacementOf(p.Pod.Pod).And(p.Volumes...).among([]*host{r.twins[from]}); len(suiting) > 0 {
			home = suiting[0]
		}
	}
	if p.why = ""; home == nil {
		p.why, p.unsuited = r.explain(p, why), why == noSuitableNode
	}
	return home
}
