package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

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
func Lost(ctx context.Context, cluster *kube.Locked, node *corev1.Node, had kube.Traits, isSuccessor bool) (Losses, error) {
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
	for _, key := range labels {
		_, changed := node.Labels[key]
		moved := changed && isSuccessor
		users, err := labelUsers(ctx, cluster, node, had, key, moved)
		if err != nil {
			return losses, err
		}
		if !moved || len(users) > 0 {
			losses.add(fmt.Sprintf("label %s=%s", key, had.Labels[key]), users)
		}
	}
	for _, taint := range taints {
		pods, err := cluster.View.AllPods(ctx)
		if err != nil {
			return losses, err
		}
		losses.add("taint "+taint.ToString(), taintUsers(taint, pods))
	}
	slices.Sort(losses.All)
	return losses, nil
}

func (l *Losses) add(what string, users []string) {
	l.All = append(l.All, what)
	if len(users) > 0 {
		l.InUse = append(l.InUse, fmt.Sprintf("%s (used by %s)", what, upgrade.List(users)))
	}
}

// isPassing reports whether a taint comes and goes by itself.
func isPassing(taint corev1.Taint, policy upgrade.Policy) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasSuffix(taint.Key, "ClusterAutoscaler") ||
		taint.Key == "node.cluster.x-k8s.io/outdated-revision" || isStartupTaint(taint, policy)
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
