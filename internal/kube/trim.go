package kube

import (
	"reflect"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

// Whatever is read of a whole cluster is trimmed by these, so a check that needs another field adds it here.

func trimMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	meta.ManagedFields = nil
	delete(meta.Annotations, corev1.LastAppliedConfigAnnotation)
	return meta
}

func trimNode(node *corev1.Node) *corev1.Node {
	trimmed := &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec, Status: node.Status}
	trimmed.ManagedFields = nil // it keeps every annotation, since patches are made from it
	trimmed.Status.Images, trimmed.Status.Capacity, trimmed.Status.RuntimeHandlers = nil, nil, nil
	return trimmed
}

func trimLease(lease *coordinationv1.Lease) *coordinationv1.Lease {
	meta := metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name, ResourceVersion: lease.ResourceVersion}
	return &coordinationv1.Lease{ObjectMeta: meta, Spec: lease.Spec}
}

func trimBudget(budget *policyv1.PodDisruptionBudget) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: trimMeta(budget.ObjectMeta), Spec: budget.Spec, Status: budget.Status}
}

// trimPod keeps what decides where a pod may run, whether it may be evicted, and whether it serves.
func trimPod(pod *corev1.Pod) *corev1.Pod {
	trimmed := &corev1.Pod{ObjectMeta: trimMeta(pod.ObjectMeta), Spec: pod.Spec, Status: corev1.PodStatus{Phase: pod.Status.Phase}}
	trimmed.Annotations = nil
	for key, value := range pod.Annotations {
		if isReadAnnotation(key) {
			metav1.SetMetaDataAnnotation(&trimmed.ObjectMeta, key, value)
		}
	}

	spec := &trimmed.Spec
	spec.Containers, spec.InitContainers = trimContainers(spec.Containers, spec.Volumes), trimContainers(spec.InitContainers, spec.Volumes)
	spec.EphemeralContainers, spec.SecurityContext, spec.ImagePullSecrets = nil, nil, nil
	spec.Volumes = keep(spec.Volumes, func(v corev1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil
	})

	trimmed.Status.Conditions = keep(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady || c.Reason == corev1.PodReasonUnschedulable
	})
	trimmed.Status.ContainerStatuses = keep(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.State.Waiting != nil })
	return trimmed
}

// trimSiblings is trimPod, but the pods of one controller share what they have in common, which is most of them.
func trimSiblings() func(*corev1.Pod) *corev1.Pod {
	const controllers = 4096
	latest := lru.New(controllers)
	return func(pod *corev1.Pod) *corev1.Pod {
		pod = trimPod(pod)
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			return pod
		}
		if cached, found := latest.Get(owner.UID); found {
			sibling := cached.(*corev1.Pod)
			share(&pod.Labels, sibling.Labels)
			share(&pod.OwnerReferences, sibling.OwnerReferences)
			share(&pod.Spec.Containers, sibling.Spec.Containers)
			share(&pod.Spec.InitContainers, sibling.Spec.InitContainers)
			share(&pod.Spec.Volumes, sibling.Spec.Volumes)
			share(&pod.Spec.NodeSelector, sibling.Spec.NodeSelector)
			share(&pod.Spec.Affinity, sibling.Spec.Affinity)
			share(&pod.Spec.Tolerations, sibling.Spec.Tolerations)
			share(&pod.Spec.TopologySpreadConstraints, sibling.Spec.TopologySpreadConstraints)
		}
		latest.Add(owner.UID, pod)
		return pod
	}
}

func share[T any](own *T, siblings T) {
	if reflect.DeepEqual(*own, siblings) {
		*own = siblings
	}
}

func isReadAnnotation(key string) bool {
	return key == corev1.MirrorPodAnnotationKey || key == doNotDisrupt || key == batchv1.JobIndexFailureCountAnnotation ||
		strings.HasPrefix(key, SafeToEvict) || strings.HasPrefix(key, "refit.dev/")
}

func trimContainers(containers []corev1.Container, volumes []corev1.Volume) []corev1.Container {
	ofEmptyDir := func(mount corev1.VolumeMount) bool {
		return slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.EmptyDir != nil })
	}
	trimmed := make([]corev1.Container, len(containers))
	for i, c := range containers {
		trimmed[i] = corev1.Container{
			Name: c.Name, Image: c.Image, RestartPolicy: c.RestartPolicy,
			Resources:    corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits},
			Ports:        keep(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 }),
			VolumeMounts: keep(c.VolumeMounts, ofEmptyDir),
		}
	}
	return trimmed
}

// keep copies, so that the items left out can be freed.
func keep[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return slices.Clip(kept)
}
