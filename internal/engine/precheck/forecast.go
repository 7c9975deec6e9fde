package precheck

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/refit-project/refit/internal/engine/forecast"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// karpenterPool is a label of Karpenter's nodes. Its controller may run outside the cluster.
const karpenterPool = "karpenter.sh/nodepool"

const byChance = "depending on which pods get room first, "

// play tells the forecast what a drain would do with each pod.
func (v *view) play() forecast.Forecast {
	cluster := forecast.Cluster{Run: v.run, Inventory: v.inv, Nodes: v.nodes, Namespaces: v.namespaces, Grows: v.growing()}
	if v.run.Policy.Drain.CordonOnly || len(v.pending) == 0 {
		return forecast.Play(cluster)
	}
	budgets := map[*policyv1.PodDisruptionBudget]*forecast.Budget{}
	for i := range v.budgets.Items {
		budgets[&v.budgets.Items[i]] = v.playedBudget(&v.budgets.Items[i])
	}
	cluster.Pods = make([]forecast.Pod, 0, len(v.pods))
	for _, pod := range v.pods {
		if !alive(pod) {
			continue
		}
		played := forecast.Pod{Pod: pod, Moves: kube.Movable(pod) && !v.rulesFor(pod).WaitsFor(pod) && kube.WorkloadOf(pod).Kind != kube.KindPod}
		if played.Moves {
			v.describeMove(&played)
		}
		if covering := v.coverage.budgets[pod]; len(covering) == 1 && (played.Moves || v.evicts(pod)) {
			played.Budget = budgets[covering[0]]
		}
		cluster.Pods = append(cluster.Pods, played)
	}
	return forecast.Play(cluster)
}

func (v *view) describeMove(played *forecast.Pod) {
	pod := played.Pod
	spec := v.specs[kube.WorkloadOf(pod)]
	played.MaxUnavailable, played.NoHandoff = max(1, spec.MaxUnavailable), v.whyNoHandoff(pod)
	played.Returns = spec.nodeName != "" || kube.ToleratesCordon(pod) && !v.elsewhere(pod)
	for _, volume := range v.boundVolumes(pod) {
		played.Volumes = append(played.Volumes, volume.affinity)
	}
	hook, backs := v.soleBackers[kube.WorkloadOf(pod)]
	waitsForRoom := backs && !v.isDelegated[pod.Spec.NodeName] && v.elsewhere(pod)
	played.Insists = v.run.Policy.Drain.Handoff == upgrade.HandoffRequired || waitsForRoom
	played.Vital = backs && hook.Gates(pod, v.namespaces[pod.Namespace]) || waitsForRoom && spec.Replicas > 1 ||
		played.Insists && spec.Replicas == 1 && played.NoHandoff == quotaIsFull
}

// playedBudget is nil for one that judgeBudget has to speak of, because it is shut whatever the roll does.
func (v *view) playedBudget(budget *policyv1.PodDisruptionBudget) *forecast.Budget {
	pods := upgrade.Where(v.coverage.pods[budget], v.asksBudget)
	if len(pods) == 0 || operatorOf(budget, pods[0]) != nil && budget.Status.DisruptionsAllowed == 0 {
		return nil
	}
	if spare := v.bestCase(budget).spare; spare > 0 || spare == 0 && v.canHandOffAll(pods) {
		return &forecast.Budget{Object: budgetObject(budget), Allows: spare}
	}
	return nil
}

// growing takes the spare workers to come from the provider that replaces machines, if there is one. Of the platforms
// that roll their own nodes, it supposes that they add one first.
func (v *view) growing() map[string]bool {
	grows := map[string]bool{}
	for _, m := range v.pending {
		extra := m.ID != "" && (v.limits.PoolSurges[m.Pool] > 0 || v.run.Policy.SpareWorkers > 0)
		grows[m.Name] = m.Delegated || m.Role == upgrade.Worker && (extra || v.autoscaled)
	}
	for i := range v.nodes {
		if v.nodes[i].Labels[karpenterPool] != "" {
			grows[v.nodes[i].Name] = true
		}
	}
	return grows
}

func isAutoscaler(pod *corev1.Pod) bool {
	name := cmp.Or(pod.Labels["app.kubernetes.io/name"], pod.Labels["app"], pod.Labels["k8s-app"])
	return (name == "karpenter" || strings.HasSuffix(name, "cluster-autoscaler")) && kube.Serving(pod)
}

func stuckRoll(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	reported := map[kube.Workload]bool{}
	for _, stuck := range v.forecast.Stuck {
		workload := kube.WorkloadOf(stuck.Pod.Pod)
		if reported[workload] {
			continue
		}
		reported[workload] = true
		where := "the roll would get stuck at " + stuck.Node
		if stuck.ByChance {
			where = byChance + "the roll could get stuck at " + stuck.Node
		}
		at := fmt.Sprintf("%s: pod %s of %s", where, stuck.Name, workload)
		because := "it gets no handoff: " + stuck.NoHandoff
		if stuck.Blocker.Pod != nil {
			because = fmt.Sprintf("the replacement of pod %s would stay Pending: %s", stuck.Blocker.Pod.Name, stuck.Blocker.Why)
		}
		switch hook, backs := v.soleBackers[workload]; {
		case !stuck.Moves:
			findings = append(findings, v.budgetBlocker(upgrade.CheckBudgetImpossible,
				fmt.Sprintf("%s: pod %s is held by its disruption budget, and no controller replaces the pods that go before it", where, kube.PodName(stuck.Pod.Pod)),
				"give the pods a controller, or let the budget allow more", stuck.Budget.Object))
		case stuck.ByBudget:
			findings = append(findings, v.budgetBlocker(upgrade.CheckBudgetImpossible,
				fmt.Sprintf("%s is held by its disruption budget, and %s", at, because),
				"add a node that suits it, relax what keeps it off the others, or let the budget allow more", stuck.Budget.Object))
		case backs && hook.Gates(stuck.Pod.Pod, v.namespaces[stuck.Namespace]):
			findings = append(findings, upgrade.CheckWebhooks.Block(
				fmt.Sprintf("%s is the last backend of webhook %s, without which it could not be created again, and %s", at, hook.Name, because),
				"run a second replica on another node, or exempt the webhook's own pods from it", hook.Object))
		case backs && (stuck.Vital || v.run.Policy.Drain.Handoff != upgrade.HandoffRequired):
			findings = append(findings, v.budgetBlocker(upgrade.CheckWebhooks,
				fmt.Sprintf("%s is the last backend of the fail-closed webhook %s, and %s", at, hook.Name, because),
				"make room for it, or waive this check to accept the gap", hook.Object))
		default:
			findings = append(findings, v.budgetBlocker(upgrade.CheckUndrainable,
				fmt.Sprintf("%s has to be handed off, and %s", at, because),
				"make room for it, or leave drain.handoff unset to have it evicted", podObject(stuck.Pod.Pod)))
		}
	}
	return findings
}

func unprotectedWorkloads(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for workload, why := range v.forecast.Interrupted {
		findings = append(findings, upgrade.CheckUnprotected.Warn("a workload will be interrupted, as "+why,
			"add a replica that can run on another node, or accept the gap", workload.String()))
	}
	for workload, why := range v.forecast.AtRisk {
		findings = append(findings, upgrade.CheckUnprotected.Warn("a workload may be interrupted: "+byChance+why,
			"add a node that suits it, or accept the risk", workload.String()))
	}
	return findings
}

// tooLittleRoom leaves out the pods that pinnedVolumes explains better.
func tooLittleRoom(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for workload, homeless := range v.forecast.Homeless {
		strands := func(volume boundVolume) bool { return v.strandedAt(homeless.Pod, volume) != "" }
		if !slices.ContainsFunc(v.boundVolumes(homeless.Pod), strands) {
			findings = append(findings, upgrade.CheckCapacity.Warn("a displaced pod will be Pending until a node is back, as "+homeless.Why,
				"add a node that suits it, lower maxUnavailable, or accept the gap", workload.String()))
		}
	}
	if v.forecast.CutShort {
		findings = append(findings, upgrade.CheckCapacity.Warn("the cluster is too large and too full for the whole roll to be foretold",
			"add nodes, or plan one pool at a time"))
	}
	return findings
}

func (v *view) interruptions() []upgrade.Interruption {
	interruptions := []upgrade.Interruption{}
	for workload, why := range v.forecast.Interrupted {
		interruptions = append(interruptions, upgrade.Interruption{Object: workload.String(), Reason: why})
	}
	for workload, why := range v.forecast.AtRisk {
		interruptions = append(interruptions, upgrade.Interruption{Object: workload.String(), Reason: byChance + why})
	}
	slices.SortFunc(interruptions, func(a, b upgrade.Interruption) int { return cmp.Compare(a.Object, b.Object) })
	return interruptions
}
