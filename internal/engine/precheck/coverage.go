package precheck

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
)

// coverage is which disruption budgets select which pods.
type coverage struct {
	pods    map[*policyv1.PodDisruptionBudget][]*corev1.Pod
	budgets map[*corev1.Pod][]*policyv1.PodDisruptionBudget
}

func newCoverage(budgets []policyv1.PodDisruptionBudget, index kube.PodIndex) coverage {
	c := coverage{pods: map[*policyv1.PodDisruptionBudget][]*corev1.Pod{}, budgets: map[*corev1.Pod][]*policyv1.PodDisruptionBudget{}}
	for i := range budgets {
		budget := &budgets[i]
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil { // to the Eviction API too, such a budget selects nothing
			continue
		}
		c.pods[budget] = index.Matching(budget.Namespace, selector)
		for _, pod := range c.pods[budget] {
			c.budgets[pod] = append(c.budgets[pod], budget)
		}
	}
	return c
}
