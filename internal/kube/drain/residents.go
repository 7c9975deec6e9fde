package drain

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// maxReturns is how often a workload's pods are evicted after landing on the cordoned node again.
const maxReturns = 3

// Residents is what a node held when it was cordoned.
type Residents struct {
	Pods []types.UID `json:"pods,omitempty"`
	// Volumes are the PersistentVolumes of the pods that will be evicted.
	Volumes []string `json:"volumes,omitempty"`
}

// ResidentsOf records a node's pods. It must be called before any is evicted, because some claims go with their pods.
func ResidentsOf(ctx context.Context, cluster *kube.Cluster, pods []corev1.Pod) (residents Residents, err error) {
	var leaving []corev1.Pod
	for i := range pods {
		residents.Pods = append(residents.Pods, pods[i].UID)
		if kube.Movable(&pods[i]) {
			leaving = append(leaving, pods[i])
		}
	}
	residents.Volumes, err = volumesOf(ctx, cluster, leaving)
	return residents, err
}

func (r Residents) include(pod *corev1.Pod) bool { return slices.Contains(r.Pods, pod.UID) }

// withoutReturners drops the pods that came after the cordon in a way that evicting them cannot prevent.
func (d *Drain) withoutReturners(ctx context.Context, pods []corev1.Pod) ([]corev1.Pod, error) {
	if !d.looked {
		// The residents were listed a moment before the cordon. Pods scheduled in that moment did not defy it.
		missed, err := ResidentsOf(ctx, d.cluster.Cluster, slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
			return d.residents.include(&pod) || kube.ToleratesCordon(&pod)
		}))
		if err != nil {
			return nil, err
		}
		d.residents = Residents{slices.Concat(d.residents.Pods, missed.Pods), slices.Concat(d.residents.Volumes, missed.Volumes)}
		d.looked = true
	}
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return d.stays(&pod) }), nil
}

func (d *Drain) stays(pod *corev1.Pod) bool {
	if d.residents.include(pod) {
		return false
	}
	if kube.ToleratesCordon(pod) || d.returns[kube.WorkloadOf(pod)] >= maxReturns && pod.DeletionTimestamp == nil {
		d.note("left a pod of %s in place, because it arrived despite the cordon", kube.WorkloadOf(pod))
		return true
	}
	return false
}

func (d *Drain) countEviction(pod *corev1.Pod) {
	if !d.residents.include(pod) {
		d.returns[kube.WorkloadOf(pod)]++
	}
}

// StillEmpty fails if pods have landed on a drained node, as they do if someone uncordons it for a while. It passes over
// those that a cordon does not keep away.
func StillEmpty(ctx context.Context, view *kube.View, node string) error {
	pods, err := view.RecentPodsOn(ctx, node)
	var landed []string
	for i := range pods {
		if pod := &pods[i]; kube.Movable(pod) && pod.DeletionTimestamp == nil && !kube.ToleratesCordon(pod) && !placedByController(pod) {
			landed = append(landed, kube.PodName(pod))
		}
	}
	if len(landed) > 0 {
		return upgrade.Failf(upgrade.Undrainable, "pods have landed on %s since its drain: %s", node, upgrade.List(landed))
	}
	return err
}

// placedByController relies on the scheduler's binding leaving no entry in the managed fields.
func placedByController(pod *corev1.Pod) bool {
	return metav1.GetControllerOf(pod) != nil && slices.ContainsFunc(pod.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.String(), `"f:nodeName"`)
	})
}
