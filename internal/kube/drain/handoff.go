package drain

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubectl/pkg/util/podutils"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/kube"
)

// CanHandOff reports whether a second copy of the Deployment's only pod may run, and would land on
// another node. Claims are the pod's.
func CanHandOff(pod *corev1.Pod, deployment *appsv1.Deployment, claims []corev1.PersistentVolumeClaim) bool {
	strategy := deployment.Spec.Strategy
	if ptr.Deref(deployment.Spec.Replicas, 1) != 1 || strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return false
	}
	if strategy.RollingUpdate != nil && strategy.RollingUpdate.MaxSurge != nil {
		if surge, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true); surge == 0 {
			return false
		}
	}
	exclusive := slices.ContainsFunc(claims, func(claim corev1.PersistentVolumeClaim) bool {
		return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOnce) || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
	}) || slices.ContainsFunc(pod.Spec.Volumes, isInlineDisk)
	return !exclusive && kube.Serving(pod) && !kube.ToleratesCordon(pod) && deployment.Spec.Template.Spec.NodeName == ""
}

// isInlineDisk reports whether the pod names a block device itself, with no claim to say ReadWriteOnce.
func isInlineDisk(v corev1.Volume) bool {
	return v.ISCSI != nil || v.FC != nil || v.RBD != nil || v.Cinder != nil || v.VsphereVolume != nil ||
		v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.AzureDisk != nil || v.PortworxVolume != nil
}

// handOff moves a pod's handoff along. It returns "" when the pod may be evicted.
func (d *Drain) handOff(ctx context.Context, pod *corev1.Pod) (string, error) {
	workload := kube.WorkloadOf(pod)
	if !d.rules.policy.Handoff || workload.Kind != kube.KindDeployment {
		return "", nil
	}
	deployment, err := d.cluster.Client.AppsV1().Deployments(pod.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	if kube.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("reading %s: %w", workload, err)
	}
	if kube.HandingOff(pod) {
		return d.awaitReplacement(ctx, pod, deployment.Spec.MinReadySeconds)
	}

	claims, err := claimsOf(ctx, d.cluster.Cluster, pod)
	if err != nil || !CanHandOff(pod, deployment, claims) {
		return "", err
	}
	switch err := d.cluster.BeginHandoff(ctx, pod); {
	case denied(err):
		return fmt.Sprintf("pod %s, which cannot be handed off: %s", kube.PodName(pod), err), nil
	case err != nil && !isGone(err):
		return "", err
	}
	return replacementOf(pod), nil
}

func (d *Drain) awaitReplacement(ctx context.Context, pod *corev1.Pod, minReadySeconds int32) (string, error) {
	members, wanted, err := d.cluster.View.Members(ctx, kube.Displaced{Workload: kube.WorkloadOf(pod)})
	if err != nil || wanted == 0 {
		return "", err
	}
	// Two pods that are both being handed off must not each take the other for its replacement.
	replaces := func(other *corev1.Pod) bool {
		return other.Spec.NodeName != d.node && !kube.HandingOff(other) && podutils.IsPodAvailable(other, minReadySeconds, metav1.Now())
	}
	waiting := replacementOf(pod)
	for _, member := range members {
		if replaces(member) {
			// The cache may still show a pod that has since gone, and this is the only copy.
			live, err := d.cluster.PodsOn(ctx, member.Spec.NodeName)
			if err != nil || slices.ContainsFunc(live, func(pod corev1.Pod) bool { return pod.UID == member.UID && replaces(&pod) }) {
				return "", err
			}
		}
		for _, condition := range member.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				waiting = fmt.Sprintf("%s (it cannot be scheduled: %s)", replacementOf(pod), condition.Message)
			}
		}
	}
	return waiting, nil
}

func replacementOf(pod *corev1.Pod) string {
	return fmt.Sprintf("the replacement of pod %s to be ready on another node", kube.PodName(pod))
}
