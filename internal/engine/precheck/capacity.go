package precheck

import (
	"fmt"
	"maps"
	"slices"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// nowhereElse leaves out the pods that returningPods and pinnedVolumes explain better.
func nowhereElse(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.displaced {
		workload := kube.WorkloadOf(pod)
		if !elsewhere(v.homesOf(pod), pod) && v.specs[workload].nodeName == "" && len(v.pinning(pod)) == 0 {
			findings = append(findings, upgrade.CheckCapacity.Warn(
				"no other schedulable node suits the selectors and tolerations of some pods, so they are down until their own is back",
				"add a node that suits them, or accept the gap", workload.String()))
		}
	}
	return findings
}

// mover is a displaced pod that has other nodes to go to.
type mover struct {
	workload kube.Workload
	needs    room
	homes    []host
}

// tooLittleRoom takes the fullest nodes that may be out together, and tries to place their pods on the rest.
func tooLittleRoom(v *view) []upgrade.Finding {
	movers, load := map[string][]mover{}, map[string]room{}
	for _, pod := range v.displaced {
		if homes := v.homesOf(pod); elsewhere(homes, pod) {
			node, needs := pod.Spec.NodeName, requestsOf(pod)
			movers[node] = append(movers[node], mover{kube.WorkloadOf(pod), needs, homes})
			load[node] = load[node].plus(needs)
		}
	}
	if len(movers) == 0 {
		return nil
	}
	free := v.freeRoom()
	var findings []upgrade.Finding
	reported := map[kube.Workload]bool{}
	for _, out := range v.worstWindows(load) {
		left := slices.Clone(free)
		var moving []mover
		for _, name := range out {
			moving = append(moving, movers[name]...)
			for _, node := range v.hosts.named(name) {
				left[node.index] = room{}
			}
		}
		for _, workload := range unplaced(moving, left) {
			if !reported[workload] {
				reported[workload] = true
				findings = append(findings, upgrade.CheckCapacity.Warn(
					fmt.Sprintf("with %s out of service, the other nodes have too little room for the requests of the displaced pods", upgrade.List(out)),
					"add nodes or lower maxUnavailable, unless an autoscaler will add them", workload.String()))
			}
		}
	}
	return findings
}

// worstWindows are the fullest nodes that may be out at once: of each pool, then of all workers, by CPU and by memory.
func (v *view) worstWindows(load map[string]room) [][]string {
	var windows [][]string
	for _, compare := range []func(a, b room) int{byCPU, byMemory} {
		fullest := slices.Clone(v.pending)
		slices.SortStableFunc(fullest, func(a, b upgrade.Machine) int { return compare(load[b.Name], load[a.Name]) })
		groups := map[group][]string{}
		var workers []string
		for _, m := range fullest {
			g := groupOf(m)
			if len(groups[g]) < min(g.limit(v.limits), v.windowSize()) {
				groups[g] = append(groups[g], m.Name)
				if m.Role == upgrade.Worker && len(workers) < v.windowSize() {
					workers = append(workers, m.Name)
				}
			}
		}
		windows = append(append(windows, slices.SortedFunc(maps.Values(groups), slices.Compare)...), workers)
	}
	return windows
}

func (v *view) windowSize() int {
	if v.run.Interactive {
		return 1
	}
	return min(v.limits.Total, upgrade.MaxWindow)
}

// freeRoom is what each host has left, by its index.
func (v *view) freeRoom() []room {
	free := make([]room, len(v.hosts.all))
	for i, node := range v.hosts.all {
		free[i] = roomOf(node.Status.Allocatable, node.Status.Allocatable.Pods().Value())
	}
	for _, pod := range v.pods {
		if alive(pod) {
			for _, node := range v.hosts.named(pod.Spec.NodeName) {
				free[node.index] = free[node.index].minus(requestsOf(pod))
			}
		}
	}
	return free
}

// unplaced puts the largest pods first, each on the first host with room, and names the workloads left over.
func unplaced(movers []mover, free []room) []kube.Workload {
	slices.SortStableFunc(movers, func(a, b mover) int { return byCPU(b.needs, a.needs) })
	var left []kube.Workload
	for _, m := range movers {
		at := slices.IndexFunc(m.homes, func(home host) bool { return free[home.index].holds(m.needs) })
		if at < 0 {
			left = append(left, m.workload)
			continue
		}
		free[m.homes[at].index] = free[m.homes[at].index].minus(m.needs)
	}
	return left
}
