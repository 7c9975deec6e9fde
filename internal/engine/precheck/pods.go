package precheck

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

func undrainablePods(v *view) []upgrade.Finding {
	daemonSets := map[kube.Workload]bool{}
	for i := range v.daemonSets.Items {
		set := &v.daemonSets.Items[i]
		daemonSets[kube.Workload{Kind: kube.KindDaemonSet, Namespace: set.Namespace, Name: set.Name}] = true
	}
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		orphan := kube.Daemon(pod) && !daemonSets[kube.WorkloadOf(pod)]
		if refusal, refused := v.rules.Refuse(pod, orphan); refused {
			findings = append(findings, v.drainBlocker(upgrade.CheckUndrainable,
				"the drain refuses a pod that "+refusal.Reason, refusal.Remedy, podObject(pod)))
		}
	}
	return findings
}

func stuckPods(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		// The deletion timestamp is when the grace period ends.
		overdue := pod.DeletionTimestamp != nil && pod.DeletionTimestamp.Time.Before(v.takenAt)
		if overdue && len(pod.Finalizers) > 0 && !kube.Mirror(pod) && (!kube.Daemon(pod) || kube.Finished(pod)) {
			findings = append(findings, upgrade.CheckUndrainable.Warn(
				fmt.Sprintf("the drain would wait for pods that are stuck terminating on the finalizer %s", upgrade.List(pod.Finalizers)),
				"repair the controller that owns the finalizer, remove it by hand, or set drain.escalate.stripFinalizersAfter", podObject(pod)))
		}
	}
	return findings
}

func returningPods(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	const outcome = ", so their replacements may land on the node that is being drained and stay through its update"
	for _, pod := range v.displaced {
		switch workload := kube.WorkloadOf(pod); {
		case v.specs[workload].nodeName != "":
			findings = append(findings, upgrade.CheckReturningPods.Warn("pods are pinned by nodeName"+outcome,
				"use a node selector or affinity in place of nodeName", workload.String()))
		case kube.ToleratesCordon(pod):
			findings = append(findings, upgrade.CheckReturningPods.Warn("pods tolerate the cordon"+outcome,
				fmt.Sprintf("narrow their tolerations so that none matches %s", corev1.TaintNodeUnschedulable), workload.String()))
		}
	}
	return findings
}

func unprotectedWorkloads(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	seen := map[kube.Workload]bool{}
	for _, pod := range v.displaced {
		workload := kube.WorkloadOf(pod)
		if seen[workload] || !kube.LongRunning(pod) {
			continue
		}
		seen[workload] = true
		members := v.members[workload]
		var nodes []string
		for _, member := range members {
			if member.Spec.NodeName != "" {
				nodes = append(nodes, member.Spec.NodeName)
			}
		}
		nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
		hasBudget := slices.ContainsFunc(members, func(other *corev1.Pod) bool { return len(v.coverage.budgets[other]) > 0 })
		switch {
		case hasBudget, !v.goTogether(nodes), v.run.Policy.Drain.Handoff && v.canHandOff(pod):
		case len(members) == 1:
			findings = append(findings, upgrade.CheckUnprotected.Warn(
				"workloads with a single replica and no disruption budget are down while their pod moves",
				"add a replica and a budget, turn on drain.handoff for Deployments, or accept the gap", workload.String()))
		case len(nodes) > 1:
			findings = append(findings, upgrade.CheckUnprotected.Warn(
				"workloads with no disruption budget are on so few nodes that the window may take them all at once",
				"add a budget, or lower maxUnavailable", workload.String()))
		default:
			findings = append(findings, upgrade.CheckUnprotected.Warn(
				"workloads with every replica on one node and no disruption budget lose them all at once",
				"add a budget, or spread the replicas over nodes", workload.String()))
		}
	}
	return findings
}

func doNotDisturb(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		if alive(pod) && kube.Movable(pod) && kube.AsksNotToBeDisturbed(pod) && !v.rules.WaitsFor(pod) {
			findings = append(findings, upgrade.CheckDoNotDisturb.Warn(
				"pods ask not to be disturbed, so their nodes go last where refit picks the order, but are still updated",
				"move them yourself at a good moment or, if they finish by themselves, select them in drain.waitFor", podObject(pod)))
		}
	}
	return findings
}

func selfHosted(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		switch {
		case !alive(pod) || !kube.Movable(pod) || !kube.RunsRefit(pod):
		case !v.run.Policy.Drain.CordonOnly && !elsewhere(v.homesOf(pod), pod):
			findings = append(findings, upgrade.CheckSelfHosted.Block(
				"the upgrade depends on pods that have no other node to run on, so it would stop for good when it drains theirs",
				"give them another node, or run the worker and Temporal outside this cluster", podObject(pod)))
		default:
			findings = append(findings, upgrade.CheckSelfHosted.Warn(
				"the upgrade depends on pods in this cluster, so their nodes go last where refit picks the order, and it stands still while they restart",
				"make sure that Temporal's database survives the move, or run the worker and Temporal outside this cluster", podObject(pod)))
		}
	}
	return findings
}
