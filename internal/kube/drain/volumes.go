package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
)

// detaching names the volumes of evicted pods that are still attached. A volume that a pod which stays
// uses too will never detach, and is not waited for.
func (d *Drain) detaching(ctx context.Context) ([]string, error) {
	if len(d.residents.Volumes) == 0 {
		return nil, nil
	}
	staying, err := d.cluster.PodsOn(ctx, d.node)
	if err != nil {
		return nil, err
	}
	inUse, err := volumesOf(ctx, d.cluster.Cluster, staying)
	if err != nil {
		return nil, err
	}
	attached, err := d.cluster.View.AttachedTo(ctx, d.node)
	var waits []string
	for _, volume := range attached {
		if slices.Contains(d.residents.Volumes, volume) && !slices.Contains(inUse, volume) {
			waits = append(waits, fmt.Sprintf("volume %s to detach", volume))
		}
	}
	return waits, err
}

func volumesOf(ctx context.Context, cluster *kube.Cluster, pods []corev1.Pod) ([]string, error) {
	var volumes []string
	for i := range pods {
		claims, err := claimsOf(ctx, cluster, &pods[i])
		if err != nil {
			return nil, err
		}
		for _, claim := range claims {
			if claim.Spec.VolumeName != "" {
				volumes = append(volumes, claim.Spec.VolumeName)
			}
		}
	}
	return volumes, nil
}

func claimsOf(ctx context.Context, cluster *kube.Cluster, pod *corev1.Pod) ([]corev1.PersistentVolumeClaim, error) {
	var claims []corev1.PersistentVolumeClaim
	for _, name := range kube.Claims(pod) {
		claim, err := cluster.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if kube.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading claim %s/%s: %w", pod.Namespace, name, err)
		}
		claims = append(claims, *claim)
	}
	return claims, nil
}
