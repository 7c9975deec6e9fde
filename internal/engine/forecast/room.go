package forecast

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// room is an amount of each of a roll's resources, in thousandths.
type room []int64

// resources names the places of a room: every resource that some pod requests.
type resources []corev1.ResourceName

// requestsOf learns of the resources that are new to it. A room that was made before then has none of them.
func (names *resources) requestsOf(pod *corev1.Pod) room {
	needs := room{1000} // of the resource "pods"
	for name, amount := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		i := slices.Index(*names, name)
		if i < 0 {
			i, *names = len(*names), append(*names, name)
		}
		needs = append(needs, make(room, max(0, i+1-len(needs)))...)
		needs[i] = amount.MilliValue()
	}
	return needs
}

func (names *resources) allocatable(node *corev1.Node) room {
	free := make(room, len(*names))
	for i, name := range *names {
		amount := node.Status.Allocatable[name]
		free[i] = amount.MilliValue()
	}
	return free
}

func (r room) add(other room, times int64) {
	for i, amount := range other {
		r[i] += amount * times
	}
}

// lacks returns the first resource of which there is too little, or -1.
func (r room) lacks(needs room) int {
	for i, amount := range needs {
		if amount > 0 && amount > r[i] {
			return i
		}
	}
	return -1
}

// sameDemands is quick for the pods of one controller, which share their containers in the cache.
func sameDemands(a, b *corev1.PodSpec) bool {
	return reflect.DeepEqual(a.Containers, b.Containers) && reflect.DeepEqual(a.InitContainers, b.InitContainers) &&
		reflect.DeepEqual(a.Resources, b.Resources) && reflect.DeepEqual(a.Overhead, b.Overhead)
}

// hostPorts takes no account of addresses, so two pods that bind a port on different ones seem to clash.
func hostPorts(pod *corev1.Pod) (ports []string) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports = append(ports, fmt.Sprintf("%d/%s", port.HostPort, port.Protocol))
			}
		}
	}
	return ports
}
