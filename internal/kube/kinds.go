package kube

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/refit-project/refit/internal/kube/feed"
	"github.com/refit-project/refit/internal/upgrade"
)

// The topics that are sets of objects. A wait that subscribes to one hears when its members change.
const (
	// AnyNode is every node.
	AnyNode feed.Topic = "any node"
	// Trouble is the nodes that are not Ready, and the critical pods that should be and are not.
	Trouble feed.Topic = "trouble"
	// Flight is the nodes in flight.
	Flight feed.Topic = "flight"

	components feed.Topic = "control plane"
	rebooted   feed.Topic = "rebooted"
)

// OnNode is a node, its pods and its attached volumes.
func OnNode(name string) feed.Topic { return feed.Topic("node/" + name) }

// LeaseOf is a node's lease.
func LeaseOf(node string) feed.Topic { return feed.Topic("lease/" + node) }

// Topic is the workload's pods.
func (w Workload) Topic() feed.Topic { return feed.Topic("pods of " + w.String()) }

func doneIn(run string, role upgrade.Role) feed.Topic {
	return feed.Topic("done/" + run + "/" + string(role))
}

func budgetTopic(budget *policyv1.PodDisruptionBudget) feed.Topic {
	return feed.Topic("budget/" + budget.Namespace + "/" + budget.Name)
}

func budgetsIn(namespace string) feed.Topic { return feed.Topic("budgets in " + namespace) }

func coreAPI(client kubernetes.Interface) rest.Interface { return client.CoreV1().RESTClient() }

var (
	nodeKind = feed.Kind[*corev1.Node]{API: coreAPI, Resource: "nodes", Trim: trimNode, Topics: nodeTopics}

	leaseKind = feed.Kind[*coordinationv1.Lease]{
		API:      func(client kubernetes.Interface) rest.Interface { return client.CoordinationV1().RESTClient() },
		Resource: "leases", Namespace: corev1.NamespaceNodeLease, Trim: trimLease,
		Topics: func(lease *coordinationv1.Lease) []feed.Topic { return []feed.Topic{LeaseOf(lease.Name)} },
	}
	budgetKind = feed.Kind[*policyv1.PodDisruptionBudget]{
		API:      func(client kubernetes.Interface) rest.Interface { return client.PolicyV1().RESTClient() },
		Resource: "poddisruptionbudgets", Trim: trimBudget,
		Topics: func(budget *policyv1.PodDisruptionBudget) []feed.Topic {
			if budget.Status.DisruptionsAllowed == 0 { // nothing to wake a drain for
				return []feed.Topic{budgetsIn(budget.Namespace)}
			}
			return []feed.Topic{budgetTopic(budget), budgetsIn(budget.Namespace)}
		},
	}
)

func newPodKind() feed.Kind[*corev1.Pod] {
	return feed.Kind[*corev1.Pod]{API: coreAPI, Resource: "pods", Trim: trimSiblings(), Topics: podTopics}
}

func nodeTopics(node *corev1.Node) []feed.Topic {
	topics := []feed.Topic{AnyNode, OnNode(node.Name)}
	if !Ready(node) {
		topics = append(topics, Trouble)
	}
	if InFlight(node) {
		topics = append(topics, Flight)
	}
	if Rebooted(node) {
		topics = append(topics, rebooted)
	}
	if run := node.Annotations[markDone]; run != "" {
		topics = append(topics, doneIn(run, RoleOf(node)))
	}
	return topics
}

func podTopics(pod *corev1.Pod) []feed.Topic {
	topics := []feed.Topic{OnNode(pod.Spec.NodeName), WorkloadOf(pod).Topic()}
	if Critical(pod) && LongRunning(pod) && !Serving(pod) {
		topics = append(topics, Trouble)
	}
	if ComponentOf(pod) != "" {
		topics = append(topics, components)
	}
	return append(topics, demandTopics(&pod.Spec)...)
}
