package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// Agents waits for what makes a Ready node usable: its DaemonSets, and the end of its startup taints.
func Agents(ctx context.Context, cluster *kube.Locked, node *corev1.Node, had kube.Traits) (string, error) {
	waits, err := daemonSets(ctx, cluster, node, had)
	if err != nil {
		return "", err
	}
	for _, taint := range node.Spec.Taints {
		if isStartupTaint(taint, cluster.Run.Policy) {
			waits = append(waits, fmt.Sprintf("the taint %s to be lifted", taint.Key))
		}
	}
	return upgrade.Clauses(waits), nil
}

func daemonSets(ctx context.Context, cluster *kube.Locked, node *corev1.Node, had kube.Traits) ([]string, error) {
	pods, err := cluster.View.LivePodsOn(ctx, node.Name)
	if err != nil {
		return nil, err
	}
	serving := map[kube.Workload]bool{}
	for _, set := range had.DaemonSets {
		serving[set] = false
	}
	for i := range pods {
		if set := kube.WorkloadOf(&pods[i]); kube.Daemon(&pods[i]) {
			serving[set] = serving[set] || kube.Serving(&pods[i])
		}
	}
	var waits []string
	for set, isServing := range serving {
		if isServing || slices.Contains(had.UnreadyDaemonSets, set) || ignored(cluster, set) {
			continue
		}
		belongs, err := belongsOn(ctx, cluster.Cluster, set, node)
		if err != nil {
			return nil, err
		}
		if belongs {
			waits = append(waits, fmt.Sprintf("%s to be ready on the node", set))
		}
	}
	return waits, nil
}

func ignored(cluster *kube.Locked, set kube.Workload) bool {
	return cluster.Run.Policy.UngatedDaemonSets.Match(set.Namespace + "/" + set.Name)
}

// belongsOn is false for a DaemonSet that has been deleted, or no longer selects the node.
func belongsOn(ctx context.Context, cluster *kube.Cluster, set kube.Workload, node *corev1.Node) (bool, error) {
	daemonSet, err := cluster.Client.AppsV1().DaemonSets(set.Namespace).Get(ctx, set.Name, metav1.GetOptions{})
	if kube.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("reading %s: %w", set, err)
	}
	return selects(daemonSet, node)
}

func selects(set *appsv1.DaemonSet, node *corev1.Node) (bool, error) {
	return nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: set.Spec.Template.Spec}).Match(node)
}

func isStartupTaint(taint corev1.Taint, policy upgrade.Policy) bool {
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
		"node.cloudprovider.kubernetes.io/uninitialized":
		return true
	}
	return strings.HasSuffix(taint.Key, "/agent-not-ready") || // Cilium, and the EBS and EFS drivers
		strings.HasPrefix(taint.Key, "startup-taint.cluster-autoscaler.kubernetes.io/") ||
		slices.Contains(policy.StartupTaints, taint.Key)
}
