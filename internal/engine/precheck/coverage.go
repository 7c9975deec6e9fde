package precheck

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// coverage is which disruption budgets select which pods.
type coverage struct {
	pods    map[*policyv1.PodDisruptionBudget][]*corev1.Pod
	budgets map[*corev1.Pod][]*policyv1.PodDisruptionBudget
}

type label struct{ key, value string }

// podIndex is the pods of one namespace. Without it, thousands of budgets would each try every pod.
type podIndex struct {
	all     []*corev1.Pod
	byLabel map[label][]*corev1.Pod
}

func newCoverage(budgets []policyv1.PodDisruptionBudget, pods []*corev1.Pod) coverage {
	namespaces := map[string]*podIndex{}
	for i := range budgets {
		namespaces[budgets[i].Namespace] = &podIndex{byLabel: map[label][]*corev1.Pod{}}
	}
	for _, pod := range pods {
		if index := namespaces[pod.Namespace]; index != nil {
			index.add(pod)
		}
	}

	c := coverage{pods: map[*policyv1.PodDisruptionBudget][]*corev1.Pod{}, budgets: map[*corev1.Pod][]*policyv1.PodDisruptionBudget{}}
	for i := range budgets {
		budget := &budgets[i]
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil { // to the Eviction API too, such a budget selects nothing
			continue
		}
		for _, pod := range namespaces[budget.Namespace].candidates(selector) {
			if selector.Matches(labels.Set(pod.Labels)) {
				c.pods[budget] = append(c.pods[budget], pod)
				c.budgets[pod] = append(c.budgets[pod], budget)
			}
		}
	}
	return c
}

func (x *podIndex) add(pod *corev1.Pod) {
	x.all = append(x.all, pod)
	for key, value := range pod.Labels {
		x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], pod)
	}
}

// candidates are the pods that meet the selector's narrowest requirement.
func (x *podIndex) candidates(selector labels.Selector) []*corev1.Pod {
	narrowest := x.all
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.Equals || r.Operator() == selection.In {
			if pods := having(x.byLabel, r.Key(), r.Values().List()); len(pods) < len(narrowest) {
				narrowest = pods
			}
		}
	}
	return narrowest
}

// having returns the objects whose label has one of the values. The result must not be changed.
func having[T any](index map[label][]T, key string, values []string) []T {
	if len(values) == 1 {
		return index[label{key, values[0]}]
	}
	var objects []T
	for _, value := range values {
		objects = append(objects, index[label{key, value}]...)
	}
	return objects
}
