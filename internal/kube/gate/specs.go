package gate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
)

// podSpec is what a workload asks of a node.
type podSpec struct {
	*corev1.PodSpec
	workload kube.Workload
}

// podSpecs reads templates as well as pods. A DaemonSet's pod is deleted as soon as its node loses the label
// that it selects on, and a workload that is scaled to zero has no pod to ask.
func podSpecs(ctx context.Context, cluster *kube.Held, pods []*corev1.Pod) ([]podSpec, error) {
	apps := cluster.Client.AppsV1()
	daemonSets, err := apps.DaemonSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing daemon sets: %w", err)
	}
	deployments, err := apps.Deployments("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing deployments: %w", err)
	}
	statefulSets, err := apps.StatefulSets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing stateful sets: %w", err)
	}

	var specs []podSpec
	add := func(workload kube.Workload, spec *corev1.PodSpec) {
		if workload.Kind != kube.KindDaemonSet || !ignored(cluster, workload) {
			specs = append(specs, podSpec{spec, workload})
		}
	}
	for _, pod := range pods {
		if spec := &pod.Spec; !kube.Finished(pod) && (spec.NodeSelector != nil || spec.Affinity != nil || spec.TopologySpreadConstraints != nil) {
			add(kube.WorkloadOf(pod), spec)
		}
	}
	for _, d := range daemonSets.Items {
		add(kube.Workload{Kind: kube.KindDaemonSet, Namespace: d.Namespace, Name: d.Name}, &d.Spec.Template.Spec)
	}
	for _, d := range deployments.Items {
		add(kube.Workload{Kind: kube.KindDeployment, Namespace: d.Namespace, Name: d.Name}, &d.Spec.Template.Spec)
	}
	for _, s := range statefulSets.Items {
		add(kube.Workload{Kind: kube.KindStatefulSet, Namespace: s.Namespace, Name: s.Name}, &s.Spec.Template.Spec)
	}
	return specs, nil
}
