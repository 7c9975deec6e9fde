package precheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// host is a node that takes new pods.
type host struct {
	*corev1.Node
	// index is its place in hosts.all.
	index int
}

// hosts answers where a pod could run.
type hosts struct {
	all []host
	// byLabel also holds each node's name, under the field that selectors use for it.
	byLabel map[label][]host
	// known remembers answers, because most pods ask the same few questions.
	known map[string][]host
}

// placement is what a pod demands of a node, room aside.
type placement struct {
	selectors   []*corev1.NodeSelector // all must match
	tolerations []corev1.Toleration
}

func newHosts(nodes []corev1.Node) *hosts {
	h := &hosts{byLabel: map[label][]host{}, known: map[string][]host{}}
	for i := range nodes {
		if nodes[i].Spec.Unschedulable || !kube.Ready(&nodes[i]) {
			continue
		}
		node := host{&nodes[i], len(h.all)}
		h.all = append(h.all, node)
		h.byLabel[label{metav1.ObjectNameField, node.Name}] = []host{node}
		for key, value := range node.Labels {
			h.byLabel[label{key, value}] = append(h.byLabel[label{key, value}], node)
		}
	}
	return h
}

// named returns the host of that name, or none.
func (h *hosts) named(name string) []host { return h.byLabel[label{metav1.ObjectNameField, name}] }

func (h *hosts) admitting(p placement) []host {
	key := p.key()
	if admitting, known := h.known[key]; known {
		return admitting
	}
	candidates := h.all
	var selectors []*nodeaffinity.LazyErrorNodeSelector
	for _, selector := range p.selectors {
		selectors = append(selectors, nodeaffinity.NewLazyErrorNodeSelector(selector))
		if narrowed := h.candidates(selector); len(narrowed) < len(candidates) {
			candidates = narrowed
		}
	}
	h.known[key] = upgrade.Where(candidates, func(node host) bool {
		_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, p.tolerations, repels, true)
		return !repelled && !slices.ContainsFunc(selectors, func(selector *nodeaffinity.LazyErrorNodeSelector) bool {
			matches, _ := selector.Match(node.Node) // to the scheduler too, a term that cannot be read matches nothing
			return !matches
		})
	})
	return h.known[key]
}

// candidates are the hosts that meet the narrowest requirement of any term. Some may appear twice.
func (h *hosts) candidates(selector *corev1.NodeSelector) []host {
	var candidates []host
	for _, term := range selector.NodeSelectorTerms {
		narrowest := h.all
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if nodes := having(h.byLabel, r.Key, r.Values); r.Operator == corev1.NodeSelectorOpIn && len(nodes) < len(narrowest) {
				narrowest = nodes
			}
		}
		candidates = append(candidates, narrowest...)
	}
	return candidates
}

func repels(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }

func (p placement) key() string {
	var key strings.Builder
	for _, selector := range p.selectors {
		fmt.Fprintf(&key, "%q;", selector.NodeSelectorTerms)
	}
	for _, t := range p.tolerations {
		fmt.Fprintf(&key, "%s %s %s %s;", t.Key, t.Operator, t.Value, t.Effect)
	}
	return key.String()
}

// homesOf lists the hosts that a replacement of the pod could run on. Affinity to other pods is not considered.
func (v *view) homesOf(pod *corev1.Pod) []host {
	var term corev1.NodeSelectorTerm
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		term.MatchExpressions = append(term.MatchExpressions, equals(key, pod.Spec.NodeSelector[key]))
	}
	if name := v.specs[kube.WorkloadOf(pod)].nodeName; name != "" {
		term.MatchFields = append(term.MatchFields, equals(metav1.ObjectNameField, name))
	}
	p := placement{tolerations: pod.Spec.Tolerations}
	if len(term.MatchExpressions)+len(term.MatchFields) > 0 {
		p.selectors = append(p.selectors, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		p.selectors = append(p.selectors, a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	for _, volume := range v.boundVolumes(pod) {
		p.selectors = append(p.selectors, volume.affinity)
	}
	return v.hosts.admitting(p)
}

func equals(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

// elsewhere reports whether any of the hosts is another node than the pod's.
func elsewhere(homes []host, pod *corev1.Pod) bool {
	return slices.ContainsFunc(homes, func(home host) bool { return home.Name != pod.Spec.NodeName })
}
