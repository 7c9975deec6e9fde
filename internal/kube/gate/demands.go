package gate

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// labelUsers names what could use the node as it was, and for want of this label cannot. Moved is for a successor that
// has another value, as for its name: that harms only what no other node suits either.
func labelUsers(ctx context.Context, cluster *kube.Locked, node *corev1.Node, had kube.Traits, key string, moved bool) (users []string, err error) {
	demands, err := cluster.View.WorkloadDemands(ctx, kube.Selecting(key))
	if err != nil {
		return nil, err
	}
	if !moved || kube.NamesPlace(key) { // the plan has answered for the volumes on the old machine's own disks
		volumes, err := cluster.View.VolumeDemands(ctx, key)
		if err != nil {
			return nil, err
		}
		demands = append(demands, volumes...)
	}

	then := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: had.Labels}}
	without := then.DeepCopy()
	value, changed := node.Labels[key]
	if delete(without.Labels, key); changed {
		without.Labels[key] = value
	}
	demands = upgrade.Where(demands, func(d kube.Demand) bool { return suitsAny(d, then) && !suitsAny(d, without) })
	if moved && len(demands) > 0 {
		others, err := otherHomes(ctx, cluster, had)
		if err != nil {
			return nil, err
		}
		demands = slices.DeleteFunc(demands, func(d kube.Demand) bool { return suitsAny(d, others...) })
	}
	if !changed {
		spreading, err := cluster.View.WorkloadDemands(ctx, kube.SpreadingBy(key))
		if err != nil {
			return nil, err
		}
		demands = append(demands, spreading...)
	}
	for _, d := range demands {
		if d.Workload.Kind != kube.KindDaemonSet || !ignored(cluster, d.Workload) {
			users = append(users, d.String())
		}
	}
	return users, nil
}

func suitsAny(demand kube.Demand, nodes ...*corev1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *demand.Spec})
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		suits, _ := affinity.Match(node) // a selector that cannot be read fits nothing
		return suits
	})
}

// otherHomes are the schedulable nodes other than the one that had the traits.
func otherHomes(ctx context.Context, cluster *kube.Locked, had kube.Traits) ([]*corev1.Node, error) {
	nodes, err := cluster.View.Nodes(ctx, kube.AnyNode)
	return slices.DeleteFunc(nodes, func(node *corev1.Node) bool {
		return node.Spec.Unschedulable || !kube.Ready(node) || kube.RoleOf(node) == upgrade.ControlPlane ||
			node.Labels[corev1.LabelHostname] == had.Labels[corev1.LabelHostname]
	}), err
}
