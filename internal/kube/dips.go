package kube

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// dips are those that the drains have caused, and no step has yet reported. They are only for show, and a worker's
// death loses them.
type dips struct {
	mu         sync.Mutex
	byWorkload map[Workload]*dip
}

type dip struct {
	upgrade.Dip
	// zeroSince is when its last ready pod was evicted, if no other has been seen ready since.
	zeroSince time.Time
}

// end takes the time from the pods, since nothing may have looked at them while their node was updated.
func (d *dip) end(pods ...*corev1.Pod) {
	if d.zeroSince.IsZero() {
		return
	}
	lasted := time.Since(d.zeroSince)
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && Serving(pod) {
				lasted = min(lasted, condition.LastTransitionTime.Sub(d.zeroSince))
			}
		}
	}
	// A pod's times are to the second.
	d.TimeAtZero, d.zeroSince = d.TimeAtZero+upgrade.Duration(max(time.Second, lasted.Round(time.Second))), time.Time{}
}

// NoteDip records that the pod's eviction has left its workload with that many ready pods.
func (v *View) NoteDip(evicted *corev1.Pod, ready, replicas int) {
	v.dips.mu.Lock()
	defer v.dips.mu.Unlock()
	workload := WorkloadOf(evicted)
	d := v.dips.byWorkload[workload]
	if d == nil {
		d = &dip{Dip: upgrade.Dip{Object: workload.String(), Replicas: replicas, LowestReady: ready}}
		v.dips.byWorkload[workload] = d
	}
	d.end(evicted)
	if d.LowestReady = min(d.LowestReady, ready); ready == 0 {
		d.zeroSince = time.Now()
	}
}

// TakeDips returns and forgets the dips that are over, of the workloads that are displaced. With none it takes every
// dip, over or not.
func (v *View) TakeDips(ctx context.Context, displaced ...Displaced) (taken upgrade.Dips, err error) {
	v.dips.mu.Lock()
	defer v.dips.mu.Unlock()
	all := len(displaced) == 0
	if all {
		for workload := range v.dips.byWorkload {
			displaced = append(displaced, Displaced{Workload: workload})
		}
	}
	for _, entry := range displaced {
		d := v.dips.byWorkload[entry.Workload]
		if d == nil {
			continue
		}
		pods, err := v.Pods(ctx, entry.Topic())
		if err != nil {
			return nil, err
		}
		if pods = keep(pods, func(pod *corev1.Pod) bool { return Serving(pod) && !v.Departed(pod) }); all || len(pods) > 0 {
			d.end(pods...)
			taken = taken.With(upgrade.Dips{d.Dip})
			delete(v.dips.byWorkload, entry.Workload)
		}
	}
	return taken, nil
}
