package precheck

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/engine/forecast"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// boundVolume is a volume that only some nodes can use.
type boundVolume struct {
	name, claim string
	affinity    *corev1.NodeSelector
}

// doomedVolumes starts from the claims, since a volume outlives its pods.
func doomedVolumes(v *view) (findings []upgrade.Finding) {
	replaced := map[string]upgrade.Machine{}
	for _, m := range upgrade.Where(v.pending, upgrade.Machine.Replaced) {
		replaced[m.Name] = m
	}
	if len(replaced) == 0 {
		return nil
	}
	disks := newDisks(v.nodes, v.pods)
	for _, claim := range v.claims.Items {
		volume := v.volumeByName[claim.Spec.VolumeName]
		if volume == nil || !keepsData(&claim) {
			continue
		}
		homes, sure := disks.homesOf(volume, &claim)
		doomed := upgrade.Where(homes, func(node string) bool { return replaced[node].Name != "" })
		if len(doomed) == 0 || len(doomed) < len(homes) && !isPath(volume) { // a driver that names several nodes has a copy on each
			continue
		}
		message := fmt.Sprintf("volume %s is on a disk of %s, and would be destroyed with it", volume.Name, upgrade.List(doomed))
		if !sure {
			message = fmt.Sprintf("volume %s may be on a disk of %s, and would be destroyed with it: it is a path that names no one node, and no pod shows where it is", volume.Name, upgrade.List(doomed))
		}
		advice := "move the data and delete the claim, or waive it if the application can rebuild it"
		if sure && !replaced[doomed[0]].Delegated { // a platform does not heed the label
			advice += fmt.Sprintf("; or label the node %s=true", kube.LabelIgnore)
		}
		findings = append(findings, upgrade.CheckPinnedVolumes.Block(message, advice, "pvc/"+claim.Namespace+"/"+claim.Name))
	}
	return findings
}

// keepsData is false for a pod's ephemeral claim.
func keepsData(claim *corev1.PersistentVolumeClaim) bool {
	owner := metav1.GetControllerOf(claim)
	return claim.DeletionTimestamp == nil && (owner == nil || owner.Kind != "Pod")
}

// DataOn names the claims whose only copy is on the node's disks, and that the run has no leave to destroy. One may have
// been bound since the plan, or a moment ago, so the volumes are listed live.
func DataOn(ctx context.Context, cluster *kube.Locked, node string) (claims []string, err error) {
	if cluster.Run.CommencedBefore(stricterSince[upgrade.CheckPinnedVolumes]) {
		return nil, nil
	}
	var volumes corev1.PersistentVolumeList
	if err := list(ctx, "volumes", cluster.Client.CoreV1().PersistentVolumes(), &volumes)(); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(volumes.Items, func(volume corev1.PersistentVolume) bool { return mayBeLocal(&volume) }) {
		return nil, nil
	}
	nodes, err := cluster.View.AllNodes(ctx)
	if err != nil {
		return nil, err
	}
	pods, err := cluster.View.AllPods(ctx)
	if err != nil {
		return nil, err
	}
	disks := newDisks(nodes, pods)
	for _, volume := range volumes.Items {
		ref := volume.Spec.ClaimRef
		if ref == nil || !disks.mayHoldOnlyCopy(node, &volume) {
			continue
		}
		object := "pvc/" + ref.Namespace + "/" + ref.Name
		claim, err := cluster.Client.CoreV1().PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil && !kube.IsNotFound(err) {
			return nil, fmt.Errorf("reading %s: %w", object, err)
		}
		if err != nil || claim.Spec.VolumeName != volume.Name || !keepsData(claim) || cluster.Run.Waives(upgrade.CheckPinnedVolumes, object) {
			continue
		}
		if homes, _ := disks.homesOf(&volume, claim); slices.Contains(homes, node) {
			claims = append(claims, object)
		}
	}
	return claims, nil
}

func pinnedVolumes(v *view) (findings []upgrade.Finding) {
	for _, pod := range v.displaced {
		for _, volume := range v.boundVolumes(pod) {
			if node := v.strandedAt(pod, volume); node != "" {
				findings = append(findings, upgrade.CheckPinnedVolumes.Warn(
					fmt.Sprintf("volume %s fits no schedulable node but %s, so pod %s is down until that node is back", volume.name, node, kube.PodName(pod)),
					"for a zonal disk, add a node in its zone; for a local one, make sure that the update keeps the disk and the application can spare the pod",
					"pvc/"+pod.Namespace+"/"+volume.claim))
			}
		}
	}
	return findings
}

// strandedAt names the node that the volume would have the pod wait for, if there is one.
func (v *view) strandedAt(pod *corev1.Pod, volume boundVolume) string {
	return v.forecast.Stranded[forecast.PodVolume{Pod: pod, Affinity: volume.affinity}]
}

func (v *view) boundVolumes(pod *corev1.Pod) []boundVolume {
	var bound []boundVolume
	for _, claim := range v.claimsOf(pod) {
		volume := v.volumeByName[claim.Spec.VolumeName]
		ephemeral := metav1.IsControlledBy(&claim, pod) // the next pod gets a new one
		if volume != nil && !ephemeral && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
			bound = append(bound, boundVolume{volume.Name, claim.Name, volume.Spec.NodeAffinity.Required})
		}
	}
	return bound
}
