package precheck

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

// emptyNodes builds the outdated workers w1, w2 and so on, with 8 CPUs each.
func emptyNodes(count int, options ...option) *Snapshot {
	s := &Snapshot{run: newRun(options...), inv: inventory(sandbox.NewVersion)}
	for i := range count {
		name := fmt.Sprint("w", i+1)
		s.inv.Machines = append(s.inv.Machines, worker(name, sandbox.OldVersion))
		s.nodes = append(s.nodes, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
			Status: corev1.NodeStatus{
				Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
				Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("8Gi"), corev1.ResourcePods: resource.MustParse("110")},
			},
		})
	}
	return s
}

// put adds a StatefulSet with a pod for each mention of a node.
func (s *Snapshot) put(app, cpus string, nodes ...string) (pods []*corev1.Pod) {
	s.statefulSets.Items = append(s.statefulSets.Items, *sandbox.StatefulSet(app, int32(len(nodes))))
	for i, node := range nodes {
		pod := running(app, i, node)
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse(cpus)
		pods = append(pods, &pod)
	}
	s.pods = append(s.pods, pods...)
	return pods
}

func TestARollThatGetsStuckIfTheWrongPodsGetRoomFirstIsRefused(t *testing.T) {
	// The pods ask for 18 CPUs, and any two of the nodes have 16.
	tight := func(nodes int) *Snapshot {
		s := emptyNodes(nodes, atOnce(2))
		for i := range s.nodes {
			s.nodes[i].Labels[corev1.LabelTopologyZone] = fmt.Sprint(i % 2)
		}
		for _, pod := range s.put("big", "3", "w2", "w3", "w2", "w1") {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: sandbox.Deployment("big", 1).Spec.Selector,
			}}
		}
		s.put("cache", "1", "w1", "w3")
		s.put("db", "1", "w1", "w2", "w3", "w3")
		s.budgets.Items = append(s.budgets.Items, *sandbox.BudgetMaxUnavailable("db", "1"))
		s.budgets.Items[0].Status.DisruptionsAllowed = 1
		return s
	}
	plan := tight(3).Plan()
	assert.Equal(t, budgetLines("blocker", "db"), found(plan, upgrade.CheckBudgetImpossible))
	assert.Regexp(t, `depending on which pods get room first, the roll could get stuck at w\d: pod db-\d .* no other node has room for its request of cpu`,
		said(plan, upgrade.CheckBudgetImpossible))
	assert.Equal(t, plan, tight(3).Plan(), "chance has no part in the plan")
	assert.False(t, tight(4).Plan().Blocked(), "another node is a way out")
}

func TestAWorkloadThatGoesDownIfOtherPodsTakeItsRoomFirstIsListed(t *testing.T) {
	// Only w1 and w3 suit the Deployment. By w3's turn, the pods of w2 and w4 may or may not have filled w1.
	tight := func(bigCPUs string) *Snapshot {
		s := emptyNodes(4, atOnce(2))
		for i := range s.nodes {
			s.nodes[i].Labels[corev1.LabelTopologyZone] = fmt.Sprint(i % 2)
		}
		pod := running("web", 0, "w3")
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "1"
		pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = "ReplicaSet", "web-1"
		pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "0"}
		pod.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("2")
		s.pods, s.deployments.Items = append(s.pods, &pod), append(s.deployments.Items, *sandbox.Deployment("web", 1))
		s.put("one", bigCPUs, "w1", "w4")
		s.put("two", bigCPUs, "w2", "w4")
		return s
	}
	plan := tight("3500m").Plan()
	assert.False(t, plan.Blocked())
	assert.Equal(t, []upgrade.Interruption{{
		Object: "deployment/default/web",
		Reason: "depending on which pods get room first, it is down until its node is back: no other node has room for its request of cpu",
	}}, plan.Interruptions)
	assert.Contains(t, said(plan, upgrade.CheckUnprotected), "a workload may be interrupted")
	assert.Empty(t, tight("1").Plan().Interruptions, "with room, no order of events harms it")
}

func TestEachPodOfAWorkloadIsPlacedByItsOwnRequests(t *testing.T) {
	s := emptyNodes(2)
	s.put("db", "1", "w1", "w2")[1].Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = resource.MustParse("8")
	assert.Equal(t, []string{"warning statefulset/default/db"}, found(s.Plan(), upgrade.CheckCapacity))
}

func TestANodeThatWouldJoinIsNoHomeForAVolumeThatADriverTiesToAnother(t *testing.T) {
	const byNode, byRack = "topology.example.com/node", "topology.example.com/rack"
	s := emptyNodes(1)
	s.nodes[0].Labels[byNode], s.nodes[0].Labels[byRack], s.nodes[0].Labels[karpenterPool] = "w1", "r1", "default"
	for app, key := range map[string]string{"local": byNode, "racked": byRack} {
		volume, claim := giveVolume(s.put(app, "1", "w1")[0], equals(key, s.nodes[0].Labels[key]))
		s.volumes.Items, s.claims.Items = append(s.volumes.Items, *volume), append(s.claims.Items, *claim)
	}
	assert.Equal(t, []string{"warning pvc/default/local-0"}, found(s.Plan(), upgrade.CheckPinnedVolumes))
}
