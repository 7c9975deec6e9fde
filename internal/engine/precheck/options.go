package precheck

import (
	"slices"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// bypassesBudgets keeps the most dangerous plan from looking the cleanest.
func bypassesBudgets(v *view) []upgrade.Finding {
	if !v.run.Policy.Drain.CordonOnly || len(v.pending) == 0 {
		return nil
	}
	return []upgrade.Finding{upgrade.CheckCordonOnly.Warn(
		"machines will be updated with their pods on them, so no disruption budget is honoured, and none was checked",
		"use cordon-only for updates that leave containers running")}
}

func endlessWaits(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		if v.rules.WaitsFor(pod) && kube.LongRunning(pod) {
			findings = append(findings, upgrade.CheckUndrainable.Warn(
				"drain.waitFor selects pods that never finish by themselves, so their nodes cannot drain until someone removes them",
				"narrow the selectors to pods that finish, such as those of Jobs", podObject(pod)))
		}
	}
	return findings
}

func hopelessHandoffs(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.displaced {
		if v.run.Policy.Drain.Handoff && v.canHandOff(pod) && !elsewhere(v.homesOf(pod), pod) && !v.surges(pod.Spec.NodeName) {
			findings = append(findings, v.budgetBlocker(upgrade.CheckUndrainable,
				"pods would be handed off, and no other node suits their replacements",
				"add a node that suits them, or turn drain.handoff off", podObject(pod)))
		}
	}
	return findings
}

// surges reports whether a node like this one will have joined before it is drained.
func (v *view) surges(node string) bool {
	return slices.ContainsFunc(v.pending, func(m upgrade.Machine) bool {
		extra := m.ID != "" && v.limits.PoolSurges[m.Pool] > 0 || v.getsSpares(m)
		return m.Name == node && m.Role == upgrade.Worker && extra
	})
}

// getsSpares takes the spare workers to come from the provider that replaces machines, if there is one.
func (v *view) getsSpares(m upgrade.Machine) bool {
	return v.run.Policy.SpareWorkers > 0 && (m.ID != "" || m.Delegated && !v.run.Provider.Replaces)
}

// goTogether reports whether the window is wide enough to take all of these nodes at once.
func (v *view) goTogether(nodes []string) bool {
	width := v.windowSize()
	if !v.run.Interactive {
		width += v.limits.Surge
	}
	return len(nodes) <= max(1, width) && !slices.ContainsFunc(nodes, func(node string) bool { return !v.isPending[node] })
}
