package forecast

import (
	"cmp"
	"slices"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// maxWeighings bounds the machines that the decisions weigh in all. A large cluster with a narrow window would take minutes.
const maxWeighings = 200_000

// play takes the machines in waves, unless chance has the timing. Then, as in a real roll, the next starts as soon as one is done.
func (r *roll) play() {
	inv := r.Inventory
	inv.Machines, inv.ControlPlaneFaults, inv.NewFaults = slices.Clone(inv.Machines), nil, nil
	if !r.Run.Target.Version.IsZero() { // as it will be by the workers' turn
		inv.APIServers = []upgrade.Version{r.Run.Target.Version}
	}
	machines := map[string]*upgrade.Machine{}
	for i := range inv.Machines {
		machines[inv.Machines[i].Name] = &inv.Machines[i]
	}
	pending, _ := schedule.Triage(r.Run, inv, schedule.State{})
	for _, m := range pending {
		if node := r.hosts.named(m.Name); node != nil {
			node.outdated = m.Role == upgrade.Worker
		}
	}

	width := 1
	for ; r.weighed < maxWeighings; r.weighed += len(inv.Machines) {
		var wave []*upgrade.Machine
		for _, start := range r.decide(inv) {
			wave = append(wave, machines[start.Name])
		}
		if len(wave)+len(r.flight) == 0 {
			width = 1
			break
		}
		if width = len(wave) + len(r.flight); r.timing == nil {
			r.update(wave)
		} else {
			r.freeASlot(wave)
		}
		r.refresh(inv.Machines)
	}
	r.update(nil)

	// What is left is a platform's to roll, or waits for something, or is past the bound.
	for pending, _ = schedule.Triage(r.Run, inv, schedule.State{}); len(pending) > 0; pending, _ = schedule.Triage(r.Run, inv, schedule.State{}) {
		slices.SortStableFunc(pending, func(a, b upgrade.Machine) int { return cmp.Compare(a.Priority, b.Priority) })
		for together := range slices.Chunk(pending, width) {
			var wave []*upgrade.Machine
			for _, m := range together {
				wave = append(wave, machines[m.Name])
			}
			r.update(wave)
		}
	}
}

func (r *roll) decide(inv upgrade.Inventory) []upgrade.Start {
	var state schedule.State
	for _, d := range r.flight {
		state.InFlight = append(state.InFlight, d.Name)
	}
	if len(r.Order) > 0 { // the first is chosen on the cluster as it is now
		inv.Machines = inAnyOrder(r.timing, inv.Machines)
	}
	return schedule.Decide(r.Run, inv, state).Start
}

func (r *roll) refresh(machines []upgrade.Machine) {
	for i := range machines {
		if node := r.hosts.named(machines[i].Name); node != nil && len(r.Pods) > 0 {
			if twin := r.twins[node]; twin != nil && machines[i].Done {
				node = twin
			}
			machines[i].RunsReplicas = slices.ContainsFunc(node.pods, func(p *pod) bool { return p.serves && kube.Replica(p.Pod.Pod) })
		}
	}
}
