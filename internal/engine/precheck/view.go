package precheck

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/upgrade"
)

// view is a snapshot with the indexes that keep the checks from searching it once per object.
type view struct {
	*Snapshot
	pending   []upgrade.Machine
	isPending map[string]bool
	leftAlone []upgrade.NodeNote
	limits    schedule.Limits

	// affected are the pods on pending nodes, and displaced those of them that are evicted and then replaced.
	affected, displaced []*corev1.Pod
	// members are each workload's pods that have neither finished nor been told to go.
	members      map[kube.Workload][]*corev1.Pod
	specs        map[kube.Workload]workloadSpec
	claimByName  map[types.NamespacedName]*corev1.PersistentVolumeClaim
	volumeByName map[string]*corev1.PersistentVolume

	coverage coverage
	hosts    *hosts
}

// workloadSpec is what a Deployment or a StatefulSet asks for.
type workloadSpec struct {
	replicas int
	// nodeName is set when the template bypasses the scheduler.
	nodeName   string
	deployment *appsv1.Deployment
}

func newView(s *Snapshot) *view {
	v := &view{Snapshot: s, isPending: map[string]bool{}, limits: schedule.LimitsOf(s.run.Policy, s.inv)}
	v.pending, v.leftAlone = schedule.Triage(s.run, s.inv, schedule.State{})
	for _, m := range v.pending {
		v.isPending[m.Name] = true
	}
	v.indexPods()
	v.indexWorkloads()
	v.indexVolumes()
	v.coverage = newCoverage(s.budgets.Items, s.pods)
	v.hosts = newHosts(s.nodes)
	return v
}

func (v *view) indexPods() {
	v.members = map[kube.Workload][]*corev1.Pod{}
	for _, pod := range v.pods {
		if alive(pod) {
			workload := kube.WorkloadOf(pod)
			v.members[workload] = append(v.members[workload], pod)
		}
		if v.isPending[pod.Spec.NodeName] {
			v.affected = append(v.affected, pod)
		}
		if v.evicts(pod) && metav1.GetControllerOf(pod) != nil {
			v.displaced = append(v.displaced, pod)
		}
	}
}

func (v *view) indexWorkloads() {
	v.specs = map[kube.Workload]workloadSpec{}
	for i := range v.deployments.Items {
		d := &v.deployments.Items[i]
		v.specs[kube.Workload{Kind: kube.KindDeployment, Namespace: d.Namespace, Name: d.Name}] = workloadSpec{
			replicas: int(ptr.Deref(d.Spec.Replicas, 1)), nodeName: d.Spec.Template.Spec.NodeName, deployment: d,
		}
	}
	for i := range v.statefulSets.Items {
		s := &v.statefulSets.Items[i]
		v.specs[kube.Workload{Kind: kube.KindStatefulSet, Namespace: s.Namespace, Name: s.Name}] = workloadSpec{
			replicas: int(ptr.Deref(s.Spec.Replicas, 1)), nodeName: s.Spec.Template.Spec.NodeName,
		}
	}
}

func (v *view) indexVolumes() {
	v.claimByName, v.volumeByName = map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, map[string]*corev1.PersistentVolume{}
	for i := range v.claims.Items {
		claim := &v.claims.Items[i]
		v.claimByName[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for i := range v.volumes.Items {
		v.volumeByName[v.volumes.Items[i].Name] = &v.volumes.Items[i]
	}
}

func alive(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !kube.Finished(pod) }

// evicts reports whether the run would take a live pod off its node.
func (v *view) evicts(pod *corev1.Pod) bool {
	return v.isPending[pod.Spec.NodeName] && alive(pod) && kube.Movable(pod) && !v.rules.WaitsFor(pod)
}

func (v *view) claimsOf(pod *corev1.Pod) []corev1.PersistentVolumeClaim {
	var claims []corev1.PersistentVolumeClaim
	for _, name := range kube.Claims(pod) {
		if claim := v.claimByName[types.NamespacedName{Namespace: pod.Namespace, Name: name}]; claim != nil {
			claims = append(claims, *claim)
		}
	}
	return claims
}

// canHandOff reports whether handoff, if it is on, would apply to the pod.
func (v *view) canHandOff(pod *corev1.Pod) bool {
	deployment := v.specs[kube.WorkloadOf(pod)].deployment
	return deployment != nil && drain.CanHandOff(pod, deployment, v.claimsOf(pod))
}

func (v *view) updates(role upgrade.Role) bool {
	return slices.ContainsFunc(v.pending, func(m upgrade.Machine) bool { return m.Role == role })
}

// drainBlocker is a blocker, unless the policy carries on past a drain that fails.
func (v *view) drainBlocker(check upgrade.Check, message, advice string, objects ...string) upgrade.Finding {
	if !v.run.Policy.FailOnDrainError {
		return check.Warn(message, advice, objects...)
	}
	return check.Block(message, advice, objects...)
}

func podObject(pod *corev1.Pod) string { return "pod/" + kube.PodName(pod) }

func podNames(pods []*corev1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Name
	}
	return upgrade.List(names)
}
