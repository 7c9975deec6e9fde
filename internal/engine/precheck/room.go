package precheck

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

// room is an amount of the resources that every node has.
type room struct{ milliCPU, memory, pods int64 }

func roomOf(resources corev1.ResourceList, pods int64) room {
	return room{resources.Cpu().MilliValue(), resources.Memory().Value(), pods}
}

func requestsOf(pod *corev1.Pod) room {
	return roomOf(resource.PodRequests(pod, resource.PodResourcesOptions{}), 1)
}

func (r room) plus(o room) room {
	return room{r.milliCPU + o.milliCPU, r.memory + o.memory, r.pods + o.pods}
}
func (r room) minus(o room) room {
	return room{max(0, r.milliCPU-o.milliCPU), max(0, r.memory-o.memory), max(0, r.pods-o.pods)}
}

func (r room) holds(o room) bool {
	return o.milliCPU <= r.milliCPU && o.memory <= r.memory && o.pods <= r.pods
}

func byCPU(a, b room) int { return cmp.Or(cmp.Compare(a.milliCPU, b.milliCPU), byMemory(a, b)) }
func byMemory(a, b room) int {
	return cmp.Or(cmp.Compare(a.memory, b.memory), cmp.Compare(a.pods, b.pods))
}
