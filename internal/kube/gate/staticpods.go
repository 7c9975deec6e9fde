package gate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// StaticPodSettleTime is how long a restarted kubelet may take to stop its static pods and say so. One that has
// left a pod's status alone for that long has left the pod alone.
const StaticPodSettleTime = time.Minute

// StaticPods waits for a restarted kubelet's own word on the static pods of its control-plane node. It reports Ready before it
// has looked at them, and may then restart them, so until it writes their status that is its predecessor's.
// Since is a time, by the node's clock, at which the new kubelet was running.
func StaticPods(ctx context.Context, cluster *kube.Cluster, node string, since time.Time) (string, error) {
	pods, err := cluster.PodsOn(ctx, node)
	var stale []string
	for i := range pods {
		if pod := &pods[i]; kube.Mirror(pod) && pod.Namespace == metav1.NamespaceSystem && !reportedSince(pod, since) {
			stale = append(stale, pod.Name)
		}
	}
	if len(stale) == 0 {
		return "", err
	}
	return fmt.Sprintf("the new kubelet to report on %s, which it may yet restart", upgrade.List(stale)), err
}

func reportedSince(pod *corev1.Pod, since time.Time) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return !condition.LastTransitionTime.Time.Before(since)
		}
	}
	return false
}
