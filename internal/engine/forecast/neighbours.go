package forecast

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/kube"
)

// tally counts some pods in each domain of a topology, such as each zone. It is kept up as they move.
type tally struct {
	topologyKey string
	byDomain    map[string]int
	total       int
}

func (t *tally) add(node *host, pods int) {
	if domain, labelled := node.Labels[t.topologyKey]; labelled {
		t.byDomain[domain] += pods
		t.total += pods
	}
}

func (t *tally) at(node *host) (pods int, labelled bool) {
	domain, labelled := node.Labels[t.topologyKey]
	return t.byDomain[domain], labelled
}

// neighbours are a pod's hard rules about other pods.
type neighbours struct {
	countedIn []*tally
	// avoids has both the pods that it keeps away from, and those that keep away from it.
	avoids, joins []*tally
	spreads       []spread
}

// spread is a topology spread constraint with whenUnsatisfiable: DoNotSchedule.
type spread struct {
	*tally
	corev1.TopologySpreadConstraint
	// domains are the nodes that count, by their domain.
	domains map[string][]*host
}

// fewest is the count that the skew is measured from. By default a cordoned node's domain counts too, which is how a
// drain gets stuck.
func (s spread) fewest() int {
	fewest, domains := math.MaxInt, 0
	for domain, nodes := range s.domains {
		if honours(s.NodeTaintsPolicy, false) && !slices.ContainsFunc(nodes, func(node *host) bool { return node.open }) {
			continue
		}
		if fewest, domains = min(fewest, s.byDomain[domain]), domains+1; fewest == 0 {
			break
		}
	}
	if domains < int(ptr.Deref(s.MinDomains, 1)) {
		return 0
	}
	return fewest
}

func honours(policy *corev1.NodeInclusionPolicy, byDefault bool) bool {
	return policy == nil && byDefault || policy != nil && *policy == corev1.NodeInclusionPolicyHonor
}

// neighbourhood works out every pod's neighbours. The pods of a workload ask the same, and so share their tallies.
type neighbourhood struct {
	hosts      *Hosts
	namespaces map[string]labels.Set
	index      kube.PodIndex
	pods       map[*corev1.Pod]*pod

	matching, holding map[string]*tally
	domains           map[string]map[string][]*host
}

// selection is the pods that a rule is about.
type selection struct {
	namespaces  []string
	selector    labels.Selector
	topologyKey string
}

func (n *neighbourhood) acquaint(p *pod) {
	affinity := ptr.Deref(p.Spec.Affinity, corev1.Affinity{})
	for _, term := range ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		p.joins = append(p.joins, n.tallyOf(n.selectionOf(p, term)))
	}
	for _, term := range ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution {
		avoided := n.selectionOf(p, term)
		p.avoids = append(p.avoids, n.tallyOf(avoided))
		holders := n.shared(n.holding, avoided, func(other *pod, t *tally) { other.avoids = append(other.avoids, t) })
		p.countedIn = append(p.countedIn, holders)
	}
	for _, constraint := range p.Spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule && p.Moves {
			p.spreads = append(p.spreads, n.spreadOf(p, constraint))
		}
	}
}

func (n *neighbourhood) selectionOf(p *pod, term corev1.PodAffinityTerm) selection {
	namespaces := slices.Clone(term.Namespaces)
	if term.NamespaceSelector != nil {
		selector := selectorOf(term.NamespaceSelector)
		for name, set := range n.namespaces {
			if selector.Matches(set) {
				namespaces = append(namespaces, name)
			}
		}
	} else if len(namespaces) == 0 {
		namespaces = []string{p.Namespace}
	}
	slices.Sort(namespaces)
	return selection{slices.Compact(namespaces), selectorOf(term.LabelSelector), term.TopologyKey}
}

func (n *neighbourhood) spreadOf(p *pod, constraint corev1.TopologySpreadConstraint) spread {
	written := constraint.LabelSelector.DeepCopy()
	for _, key := range constraint.MatchLabelKeys {
		if value, labelled := p.Labels[key]; labelled && written != nil {
			metav1.AddLabelToSelector(written, key, value)
		}
	}
	eligible := PlacementOf(p.Pod.Pod)
	if !honours(constraint.NodeAffinityPolicy, true) {
		eligible.Selectors = nil
	}
	if !honours(constraint.NodeTaintsPolicy, false) {
		eligible = eligible.ignoringTaints()
	}
	key := constraint.TopologyKey + " " + eligible.key()
	if n.domains[key] == nil {
		n.domains[key] = map[string][]*host{}
		for _, node := range n.hosts.suiting(eligible) {
			if domain, labelled := node.Labels[constraint.TopologyKey]; labelled {
				n.domains[key][domain] = append(n.domains[key][domain], node)
			}
		}
	}
	return spread{n.tallyOf(selection{[]string{p.Namespace}, selectorOf(written), constraint.TopologyKey}), constraint, n.domains[key]}
}

func (n *neighbourhood) tallyOf(s selection) *tally {
	return n.shared(n.matching, s, func(other *pod, t *tally) { other.countedIn = append(other.countedIn, t) })
}

// shared returns the selection's tally. If that is new, it introduces each of the selected pods to it.
func (n *neighbourhood) shared(tallies map[string]*tally, s selection, introduce func(*pod, *tally)) *tally {
	key := fmt.Sprint(s.namespaces, s.topologyKey, s.selector.Empty(), s.selector)
	if tallies[key] == nil {
		tallies[key] = &tally{topologyKey: s.topologyKey, byDomain: map[string]int{}}
		for _, namespace := range s.namespaces {
			for _, other := range n.index.Matching(namespace, s.selector) {
				introduce(n.pods[other], tallies[key])
			}
		}
	}
	return tallies[key]
}

func selectorOf(written *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
