package sandbox

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels that AddNode sets.
const (
	PoolLabel         = "refit.dev/pool"
	ControlPlaneLabel = "node-role.kubernetes.io/control-plane"
)

// Node describes a machine for AddNode. Only Name is required.
type Node struct {
	Name string
	Pool string
	Zone string
	// ControlPlane adds kubeadm's label, taint and mirror pods.
	ControlPlane bool
	// Schedulable leaves the taint off a control-plane node, so that it also runs workloads.
	Schedulable bool
	// Booting makes a node that is not Ready until its kubelet's SetReady.
	Booting bool
	// ServicesDead makes a node that has had its kubelet's BreakServices from the start.
	ServicesDead bool
	// Version is that of the kubelet and the mirror pods. The default is OldVersion.
	Version string
	// ProviderID defaults to one that no other machine has had.
	ProviderID string
	Labels     map[string]string
	Taints     []corev1.Taint
	// CPU is allocatable. The default is 8.
	CPU resource.Quantity
	// Images are most of a real Node's weight.
	Images []corev1.ContainerImage
}

func (n Node) object() *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{
			corev1.LabelHostname:   n.Name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: "amd64",
		}},
		Spec: corev1.NodeSpec{ProviderID: n.ProviderID, Taints: slices.Clone(n.Taints)},
	}
	if n.Pool != "" {
		node.Labels[PoolLabel] = n.Pool
	}
	if n.Zone != "" {
		node.Labels[corev1.LabelTopologyZone] = n.Zone
	}
	if n.ControlPlane {
		node.Labels[ControlPlaneLabel] = ""
		if !n.Schedulable {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: ControlPlaneLabel, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	maps.Copy(node.Labels, n.Labels)

	room := corev1.ResourceList{
		corev1.ResourceCPU:    cmp.Or(n.CPU, resource.MustParse("8")),
		corev1.ResourceMemory: resource.MustParse("32Gi"),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
	node.Status = corev1.NodeStatus{
		Capacity:    room,
		Allocatable: room,
		Images:      n.Images,
		NodeInfo:    corev1.NodeSystemInfo{OperatingSystem: "linux", Architecture: "amd64", OSImage: "sandbox"},
	}
	return node
}
