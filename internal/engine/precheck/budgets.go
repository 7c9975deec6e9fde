package precheck

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

func shutBudgets(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for i := range v.budgets.Items {
		findings = append(findings, v.judgeBudget(&v.budgets.Items[i])...)
	}
	return findings
}

func (v *view) judgeBudget(budget *policyv1.PodDisruptionBudget) []upgrade.Finding {
	held := upgrade.Where(v.coverage.pods[budget], func(pod *corev1.Pod) bool {
		return v.asksBudget(pod) && (kube.Serving(pod) || !letsUnreadyGo(budget))
	})
	if len(held) == 0 {
		return nil
	}
	best := v.bestCase(budget)
	shutNow := budget.Status.ObservedGeneration >= budget.Generation && budget.Status.DisruptionsAllowed == 0
	if best.spare > 0 && !shutNow {
		return nil
	}

	// A handoff adds one healthy pod before it evicts one.
	handoffHelps := best.spare == 0 && v.canHandOffAll(held)
	name := budget.Namespace + "/" + budget.Name
	switch operator := operatorOf(budget, held[0]); {
	case handoffHelps:
		return nil
	case operator != nil && best.spare <= 0 && operator.hasNoStandby(held[0], v.index):
		best.why += fmt.Sprintf(", and %s has no other instance to fail over to", operator.name)
		best.advice = "add an instance, or have the operator drop the budget for the length of the upgrade"
	case operator != nil:
		return []upgrade.Finding{upgrade.CheckBudgetExhausted.Warn(
			fmt.Sprintf("%s holds disruption budgets shut, and normally opens them or moves the pods itself during a drain", operator.name),
			"check that it is healthy, and has another instance to fail over to; otherwise the drain times out", budgetObject(budget))}
	case best.spare > 0:
		return []upgrade.Finding{v.exhausted(budget, held)}
	case best.spare == 0 && len(held) == 1 && v.specs[kube.WorkloadOf(held[0])].Deployment != nil && v.whyNoHandoff(held[0]) != "":
		best.why += "; it gets no handoff: " + v.whyNoHandoff(held[0])
	}
	return []upgrade.Finding{v.budgetBlocker(upgrade.CheckBudgetImpossible,
		fmt.Sprintf("disruption budget %s can never allow the eviction of %s: %s", name, podNames(held), best.why), best.advice, budgetObject(budget))}
}

func (v *view) exhausted(budget *policyv1.PodDisruptionBudget, held []*corev1.Pod) upgrade.Finding {
	finding := upgrade.CheckBudgetExhausted.Warn(
		fmt.Sprintf("disruption budget %s/%s allows no eviction of %s for now, with %d healthy and %d required",
			budget.Namespace, budget.Name, podNames(held), budget.Status.CurrentHealthy, budget.Status.DesiredHealthy),
		"let the workload recover first; the drain waits for it until its timeout", budgetObject(budget))
	unready := func(pod *corev1.Pod) bool {
		return alive(pod) && pod.Status.Phase == corev1.PodRunning && !kube.Serving(pod)
	}
	if slices.ContainsFunc(v.coverage.pods[budget], unready) {
		finding.Message += ": the application is already unhealthy"
	}
	if slices.ContainsFunc(held, unready) {
		finding.Advice = "repair the application, or set unhealthyPodEvictionPolicy: AlwaysAllow on the budget so that unready pods may go"
	}
	return finding
}

func overlappingBudgets(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		budgets := v.coverage.budgets[pod]
		if len(budgets) < 2 || !v.asksBudget(pod) {
			continue
		}
		var names, objects []string
		for _, budget := range budgets {
			names, objects = append(names, budget.Name), append(objects, budgetObject(budget))
		}
		findings = append(findings, v.budgetBlocker(upgrade.CheckBudgetOverlap,
			fmt.Sprintf("more than one disruption budget (%s) selects pods of %s, and Kubernetes refuses to evict such a pod", upgrade.List(names), kube.WorkloadOf(pod)),
			"delete all but one, or narrow their selectors", objects...))
	}
	return findings
}

// asksBudget reports whether the pod's eviction depends on its budgets. That of a Pending pod does not.
func (v *view) asksBudget(pod *corev1.Pod) bool {
	return v.evicts(pod) && pod.Status.Phase != corev1.PodPending
}

// letsUnreadyGo is the Eviction API's rule for a pod that is running but not Ready.
func letsUnreadyGo(budget *policyv1.PodDisruptionBudget) bool {
	policy, status := budget.Spec.UnhealthyPodEvictionPolicy, budget.Status
	return policy != nil && *policy == policyv1.AlwaysAllow || status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy
}

// budgetBlocker is a drain blocker, unless the drain deletes the pods that it cannot evict.
func (v *view) budgetBlocker(check upgrade.Check, message, advice string, objects ...string) upgrade.Finding {
	if after := v.run.Policy.Drain.Escalate.DeletePodsAfter; after > 0 {
		return check.Warn(message, fmt.Sprintf("%s; otherwise the pods are deleted after %s", advice, after), objects...)
	}
	return v.drainBlocker(check, message, advice, objects...)
}

func budgetObject(budget *policyv1.PodDisruptionBudget) string {
	return "pdb/" + budget.Namespace + "/" + budget.Name
}
