// Package forecast plays a roll on a snapshot of a cluster: the nodes in the order that they would go, each drained by
// the drain's rules, and each displaced pod placed as the scheduler would place it. It takes every pod that finds a
// node to become ready there.
package forecast

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// Cluster is what a roll is played on.
type Cluster struct {
	Run       upgrade.Run
	Inventory upgrade.Inventory
	Nodes     []corev1.Node
	// Pods are those that are on a node, and have neither finished nor been told to go.
	Pods       []Pod
	Namespaces map[string]labels.Set
	// Grows names the nodes whose pods would get a new node if they needed one: by surge, a spare or an autoscaler.
	Grows map[string]bool
}

// Pod is a pod, and what a drain would do with it.
type Pod struct {
	*corev1.Pod
	// Moves means that a drain would evict it, and a controller replace it. Returns means that the replacement would land
	// on the same node, in spite of the cordon.
	Moves, Returns bool
	// Volumes are the demands of those that only some nodes can use.
	Volumes []*corev1.NodeSelector
	// MaxUnavailable is its workload's.
	MaxUnavailable int
	Budget         *Budget
	// NoHandoff is why it gets none, if it is its workload's last. Insists means that a handoff is never given up.
	NoHandoff string
	Insists   bool
	// Vital means that its workload's last pod may go by a handoff only.
	Vital bool
}

// Budget is a disruption budget.
type Budget struct {
	// Object is its name, as findings write it.
	Object string
	// Allows is how many of its pods may be down.
	Allows int
	spare  int
}

// Forecast is how the roll would go.
type Forecast struct {
	// Order has the machines that refit rolls itself.
	Order []string
	// Moves counts evictions. A pod that lands on a node which is still to come moves again.
	Moves int
	// Interrupted are the workloads that would have no ready pod for a while, and why.
	Interrupted map[kube.Workload]string
	// AtRisk are those that only some orders of events would interrupt.
	AtRisk map[kube.Workload]string
	// Homeless are those with a pod that would stay Pending until a node is back.
	Homeless map[kube.Workload]Homeless
	// Stranded has the volumes that would keep a pod Pending, each with the node that the pod has left.
	Stranded map[PodVolume]string
	Stuck    []Stuck
	// CutShort means that the cluster is too large and too full for its pods to be followed to the end.
	CutShort bool
}

// Homeless is a pod that no node takes.
type Homeless struct {
	Pod *corev1.Pod
	Why string
}

// PodVolume is one of a pod's Volumes.
type PodVolume struct {
	Pod      *corev1.Pod
	Affinity *corev1.NodeSelector
}

// Stuck is a pod that would keep its node from draining, also at the node's second turn.
type Stuck struct {
	Pod
	Node string
	// ByBudget means that its budget holds it. Otherwise it is the last of its workload, and has to stay up.
	ByBudget bool
	// ByChance means that only some orders of events come to this.
	ByChance bool
	// Blocker is the replacement that it would wait for. It has no Pod if none would be started.
	Blocker Homeless
}

// pod is a Pod on its way through the roll. Its replacements are the same pod.
type pod struct {
	Pod
	neighbours
	workload *workload
	serves   bool
	needs    room
	ports    []string
	homes    []*host

	// on is nil while it is Pending, and left is then the node that it came from.
	on, left *host
	// why is what kept it, or its handoff's replacement, from finding a node.
	why string
	// unsuited means that no node in service suited it, room and other pods aside.
	unsuited bool
}

type workload struct {
	kube.Workload
	ready, atStart int
	// latest is the pod whose demands were last worked out.
	latest *pod
}

// Play plays the roll.
func Play(cluster Cluster) Forecast {
	r := playOnce(cluster, maxLooks, chance{})
	r.replay()
	return r.Forecast
}

func playOnce(cluster Cluster, mostLooks int, chance chance) *roll {
	r := &roll{
		Cluster: cluster, mostLooks: mostLooks, hosts: NewHosts(cluster.Nodes), twins: map[*host]*host{},
		scheduler: scheduler{chance: chance, resources: resources{corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory}, lowestPriority: math.MaxInt32},
		Forecast: Forecast{
			Interrupted: map[kube.Workload]string{}, AtRisk: map[kube.Workload]string{},
			Homeless: map[kube.Workload]Homeless{}, Stranded: map[PodVolume]string{},
		},
	}
	r.populate()
	r.play()
	return r
}

func (r *roll) populate() {
	pods, plain := make([]*pod, 0, len(r.Pods)), make([]*corev1.Pod, 0, len(r.Pods))
	byPlain, workloads := make(map[*corev1.Pod]*pod, len(r.Pods)), map[kube.Workload]*workload{}
	for _, given := range r.Pods {
		if r.hosts.named(given.Spec.NodeName) == nil {
			continue
		}
		name := kube.WorkloadOf(given.Pod)
		if workloads[name] == nil {
			workloads[name] = &workload{Workload: name}
		}
		p := &pod{Pod: given, workload: workloads[name], serves: kube.Serving(given.Pod)}
		if sibling := p.workload.latest; sibling != nil && sameDemands(&sibling.Spec, &p.Spec) {
			p.needs, p.ports = sibling.needs, sibling.ports
		} else {
			p.needs, p.ports, p.workload.latest = r.resources.requestsOf(given.Pod), hostPorts(given.Pod), p
		}
		if p.Moves {
			p.homes = r.hosts.suiting(PlacementOf(given.Pod).And(p.Volumes...))
		}
		r.lowestPriority = min(r.lowestPriority, p.priority())
		pods, plain, byPlain[given.Pod] = append(pods, p), append(plain, given.Pod), p
	}
	for _, node := range r.hosts.all {
		node.free = r.resources.allocatable(node.Node)
	}
	around := neighbourhood{
		hosts: r.hosts, namespaces: r.Namespaces, index: kube.NewPodIndex(plain), pods: byPlain,
		matching: map[string]*tally{}, holding: map[string]*tally{}, domains: map[string]map[string][]*host{},
	}
	for _, p := range pods {
		around.acquaint(p)
	}
	for _, p := range pods {
		p.land(r.hosts.named(p.Spec.NodeName))
	}
	for _, p := range pods {
		if p.workload.atStart = p.workload.ready; p.Budget != nil {
			p.Budget.spare = p.Budget.Allows
		}
	}
}
