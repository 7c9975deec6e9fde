package kube

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/lru"
)

// rememberedDepartures is far more than can be evicted before the watch shows the first.
const rememberedDepartures = 1 << 16

// departures are the pods that drains have decided to evict, which the cache may still show as serving.
type departures struct {
	deciding sync.Mutex
	uids     *lru.Cache
}

// Depart asks whether anything stands in the way of evicting the pod and, if not, counts it as gone. Drains ask one
// at a time, so that two never each rely on the other's pod.
func (v *View) Depart(pod *corev1.Pod, objection func() (string, error)) (string, error) {
	v.departures.deciding.Lock()
	defer v.departures.deciding.Unlock()
	obstacle, err := objection()
	if obstacle == "" && err == nil {
		v.departures.uids.Add(pod.UID, nil)
	}
	return obstacle, err
}

// Stay undoes Depart, for a pod that could not be evicted.
func (v *View) Stay(pod *corev1.Pod) { v.departures.uids.Remove(pod.UID) }

// Departed reports whether a drain has evicted the pod, or is about to.
func (v *View) Departed(pod *corev1.Pod) bool {
	_, departed := v.departures.uids.Get(pod.UID)
	return departed
}

// ServingBesides counts the other pods of the pod's namespace that the selector matches, and that serve. It may stop
// once there are enough.
func (v *View) ServingBesides(ctx context.Context, pod *corev1.Pod, selector labels.Selector, enough int) (int, error) {
	pods, err := v.pods.Read(ctx, v.dial)
	if err != nil {
		return 0, err
	}
	count := func(among []*corev1.Pod) (serving int) {
		for _, other := range among {
			if other.Namespace == pod.Namespace && other.UID != pod.UID && selector.Matches(labels.Set(other.Labels)) && Serving(other) && !v.Departed(other) {
				serving++
			}
		}
		return serving
	}
	if serving := count(pods.In(WorkloadOf(pod).Topic())); serving >= enough { // which spares a look at every pod
		return serving, nil
	}
	return count(pods.All()), nil
}
