package kube

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Label is a key and its value.
type Label struct{ Key, Value string }

// ByLabel indexes objects.
type ByLabel[T any] map[Label][]T

// Add files the object under each of the labels.
func (x ByLabel[T]) Add(object T, set map[string]string) {
	for key, value := range set {
		x[Label{key, value}] = append(x[Label{key, value}], object)
	}
}

// Having returns the objects whose label has one of the values. The result must not be changed.
func (x ByLabel[T]) Having(key string, values ...string) []T {
	if len(values) == 1 {
		return x[Label{key, values[0]}]
	}
	var objects []T
	for _, value := range values {
		objects = append(objects, x[Label{key, value}]...)
	}
	return objects
}

// PodIndex finds pods by selector. Without it, thousands of selectors would each try every pod.
type PodIndex struct {
	byNamespace map[string][]*corev1.Pod
	// byLabel has the namespaces that were asked about.
	byLabel map[string]ByLabel[*corev1.Pod]
}

// NewPodIndex indexes the pods.
func NewPodIndex(pods []*corev1.Pod) PodIndex {
	x := PodIndex{map[string][]*corev1.Pod{}, map[string]ByLabel[*corev1.Pod]{}}
	for _, pod := range pods {
		x.byNamespace[pod.Namespace] = append(x.byNamespace[pod.Namespace], pod)
	}
	return x
}

// Matching tries only the pods that meet the selector's narrowest requirement.
func (x PodIndex) Matching(namespace string, selector labels.Selector) []*corev1.Pod {
	narrowest := x.byNamespace[namespace]
	if x.byLabel[namespace] == nil {
		x.byLabel[namespace] = ByLabel[*corev1.Pod]{}
		for _, pod := range narrowest {
			x.byLabel[namespace].Add(pod, pod.Labels)
		}
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Operator() == selection.Equals || r.Operator() == selection.In {
			if pods := x.byLabel[namespace].Having(r.Key(), r.Values().List()...); len(pods) < len(narrowest) {
				narrowest = pods
			}
		}
	}
	return keep(narrowest, func(pod *corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) })
}
