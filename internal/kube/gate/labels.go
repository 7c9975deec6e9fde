package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// Losses are the labels and taints that a node had before its update, and has no longer.
type Losses struct {
	// All of them are reported, because custom resources may select on any.
	All []string
	// InUse are those that pods or volumes depend on, each with who does.
	InUse []string
}

// Lost compares a node with what it had or, if it is a successor, with what its predecessor had.
func Lost(ctx context.Context, cluster *kube.Held, node *corev1.Node, had kube.Traits, isSuccessor bool) (Losses, error) {
	var (
		losses Losses
		labels []string
	)
	for key, value := range had.Labels {
		if now, present := node.Labels[key]; !present || now != value {
			labels = append(labels, key)
		}
	}
	taints := slices.DeleteFunc(slices.Clone(had.Taints), func(taint corev1.Taint) bool {
		kept := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		return kept || isPassing(taint, cluster.Run.Policy)
	})
	if len(labels)+len(taints) == 0 {
		return losses, nil
	}

	pods, err := cluster.View.AllPods(ctx)
	if err != nil {
		return losses, err
	}
	volumes, err := cluster.Client.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return losses, fmt.Errorf("listing volumes: %w", err)
	}
	specs, err := podSpecs(ctx, cluster, pods)
	if err != nil {
		return losses, err
	}
	var others []*corev1.Node
	if isSuccessor {
		if others, err = otherHomes(ctx, cluster, had); err != nil {
			return losses, err
		}
	}
	for _, key := range labels {
		what := fmt.Sprintf("label %s=%s", key, had.Labels[key])
		// A successor has a name of its own, and may be in another zone. That is a loss only if it leaves something no home.
		if _, changed := node.Labels[key]; !changed || !isSuccessor {
			losses.add(what, labelUsers(node, had, key, specs, volumes.Items, nil))
		} else if users := labelUsers(node, had, key, specs, volumes.Items, others); len(users) > 0 {
			losses.add(what, users)
		}
	}
	for _, taint := range taints {
		losses.add("taint "+taint.ToString(), taintUsers(taint, pods))
	}
	slices.Sort(losses.All)
	return losses, nil
}

// otherHomes are the schedulable nodes other than the one that had the traits.
func otherHomes(ctx context.Context, cluster *kube.Held, had kube.Traits) ([]*corev1.Node, error) {
	nodes, err := cluster.View.Nodes(ctx, kube.AnyNode)
	return slices.DeleteFunc(nodes, func(node *corev1.Node) bool {
		return node.Spec.Unschedulable || !kube.Ready(node) || kube.RoleOf(node) == upgrade.ControlPlane ||
			node.Labels[corev1.LabelHostname] == had.Labels[corev1.LabelHostname]
	}), err
}

func (l *Losses) add(what string, users []string) {
	l.All = append(l.All, what)
	if len(users) > 0 {
		l.InUse = append(l.InUse, fmt.Sprintf("%s (used by %s)", what, upgrade.List(users)))
	}
}

// isPassing reports whether a taint comes and goes by itself.
func isPassing(taint corev1.Taint, policy upgrade.Policy) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasSuffix(taint.Key, "ClusterAutoscaler") || isStartupTaint(taint, policy)
}

// labelUsers names what could use the node as it was, and for want of this label can use neither it nor the others.
func labelUsers(node *corev1.Node, had kube.Traits, key string, specs []podSpec, volumes []corev1.PersistentVolume, others []*corev1.Node) []string {
	then := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: had.Labels}}
	without := then.DeepCopy()
	value, changed := node.Labels[key]
	if delete(without.Labels, key); changed {
		without.Labels[key] = value
	}
	shutOut := func(spec *corev1.PodSpec) bool {
		affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *spec})
		fitted, _ := affinity.Match(then) // a selector that cannot be read fits nothing
		fits, _ := affinity.Match(without)
		return fitted && !fits && !slices.ContainsFunc(others, func(other *corev1.Node) bool {
			fits, _ := affinity.Match(other)
			return fits
		})
	}

	var users []string
	for _, spec := range specs {
		spreads := slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.TopologyKey == key && c.WhenUnsatisfiable == corev1.DoNotSchedule
		})
		if shutOut(spec.PodSpec) || spreads && !changed {
			users = append(users, spec.workload.String())
		}
	}
	for _, volume := range volumes {
		if volume.Spec.NodeAffinity == nil {
			continue
		}
		affinity := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: volume.Spec.NodeAffinity.Required}
		if shutOut(&corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: affinity}}) {
			users = append(users, "pv/"+volume.Name)
		}
	}
	return users
}

// taintUsers names the workloads for which the taint reserves the node.
func taintUsers(taint corev1.Taint, pods []*corev1.Pod) []string {
	var users []string
	for _, pod := range pods {
		if kube.Movable(pod) && slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key }) {
			users = append(users, kube.WorkloadOf(pod).String())
		}
	}
	return users
}
