package gate

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/kube"
)

// Controllers waits for the controller manager to answer a cordon with its taint, which proves that it is at work.
// One that has just restarted is Ready well before it leads, and until then an evicted pod stays in its Services and
// gets no replacement.
func Controllers(ctx context.Context, view *kube.View, name string) (string, error) {
	node, err := view.Node(ctx, name)
	answered := func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }
	if node == nil || !node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, answered) {
		return "", err
	}
	return "the controller manager to notice the cordon, as it must notice each eviction", nil
}
