package kube

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Workload is what a pod is one of.
type Workload struct {
	// Kind is in lower case. Kinds of other API groups than Kubernetes's own end in their group.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// The kinds of Workload that refit knows by name.
const (
	KindPod         = "pod"
	KindDeployment  = "deployment"
	KindStatefulSet = "statefulset"
	KindReplicaSet  = "replicaset"
	KindDaemonSet   = "daemonset"
	KindJob         = "job"
)

func (w Workload) String() string { return w.Kind + "/" + w.Namespace + "/" + w.Name }

// WorkloadOf names a pod's workload from the pod alone. A pod with no controller is its own workload.
func WorkloadOf(pod *corev1.Pod) Workload {
	if deployment, handedOff := pod.Annotations[markHandoffFrom]; handedOff {
		return Workload{KindDeployment, pod.Namespace, deployment}
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || Mirror(pod) {
		return Workload{KindPod, pod.Namespace, pod.Name}
	}
	kind := strings.ToLower(owner.Kind)
	if group, _, _ := strings.Cut(owner.APIVersion, "/"); strings.Contains(group, ".") {
		kind += "." + group
	}
	// A Deployment names each ReplicaSet after itself and the hash that it puts on the pods.
	name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if kind == KindReplicaSet && hashed {
		return Workload{KindDeployment, pod.Namespace, name}
	}
	return Workload{kind, pod.Namespace, owner.Name}
}

// HasReplicas reports whether refit can read how many pods the workload wants.
func (w Workload) HasReplicas() bool {
	return w.Kind == KindDeployment || w.Kind == KindStatefulSet || w.Kind == KindReplicaSet
}

// Members returns a workload's long-running pods, and how many it should have. It counts pods because
// an owner's status still shows the old count just after an eviction.
func (v *View) Members(ctx context.Context, d Displaced) (pods []*corev1.Pod, wanted int, err error) {
	scale, err := v.cluster.ScaleOf(ctx, d)
	if err != nil {
		return nil, 0, err
	}
	pods, err = v.Pods(ctx, d.Topic())
	return keep(pods, LongRunning), scale.Replicas, err
}
