package karpenter

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestASuccessorIsOfThePoolAsItIsNowAndLikeItsPredecessorOnlyWherePodsNeedThat(t *testing.T) {
	const capacity, family = "karpenter.sh/capacity-type", "karpenter.k8s.aws/instance-family"
	pool, old := &nodePool{}, &nodeClaim{}
	pool.Name, pool.template = "main", claimSpec{NodeClassRef: classRef{"karpenter.k8s.aws", "EC2NodeClass", "main"}, Requirements: []requirement{
		{Key: capacity, Operator: "In", Values: []string{"on-demand"}}, {Key: "k8s.example.com/team", Operator: "In", Values: []string{"b"}},
	}}
	old.Labels = map[string]string{capacity: "spot", family: "m5", "k8s.example.com/team": "a", corev1.LabelTopologyZone: "z1", corev1.LabelArchStable: "amd64"}
	required := func(spec corev1.PodSpec) map[string][]string {
		values := map[string][]string{}
		for _, r := range pool.requirementsAfter(old, []corev1.Pod{{Spec: spec}}, pool.claimMeta(old).Labels) {
			values[r.Key] = r.Values
		}
		return values
	}

	assert.Equal(t, map[string][]string{
		capacity: {"on-demand"}, "k8s.example.com/team": {"b"}, corev1.LabelArchStable: {"amd64"}, labelPool: {"main"}, "karpenter.k8s.aws/ec2nodeclass": {"main"},
	}, required(corev1.PodSpec{}))
	tied := required(corev1.PodSpec{
		NodeSelector: map[string]string{family: "m5", capacity: "spot"},
		Volumes:      []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}},
	})
	assert.Equal(t, [][]string{{"m5"}, {"z1"}, {"on-demand"}}, [][]string{tied[family], tied[corev1.LabelTopologyZone], tied[capacity]})
}

func TestADriftIsNoSignOfTheNewVersionWhileTheImagesNamesSayOtherwise(t *testing.T) {
	pool, old, target := &nodePool{}, &nodeClaim{}, upgrade.Version{Major: 1, Minor: 34}
	old.Status.ImageID = "ami-1"
	for name, ready := range map[string]bool{"amazon-eks-node-al2023-x86_64-standard-1.33-v20251023": false, "bottlerocket-aws-k8s-1.34-x86_64-v1.50.0": true, "our-own": true} {
		pool.class.Status.AMIs = []ami{{ID: "ami-2", Name: name}}
		assert.Equal(t, ready, pool.launchesFor(target, []*nodeClaim{old}), name)
	}
}

func TestAPoolsLimitsAreHeldAgainstItsNodeClaimsAsTheyAreNow(t *testing.T) {
	running, asked := &nodeClaim{}, &nodeClaim{}
	running.Status.ProviderID, running.Status.Capacity = "aws:///a/i-1", corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")}
	leaving := *running
	leaving.DeletionTimestamp = &metav1.Time{}
	pool := &nodePool{claims: []*nodeClaim{running, running, &leaving}}
	pool.Spec.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("24"), "nodes": resource.MustParse("4")}

	assert.Empty(t, pool.overLimit(running))
	pool.claims = append(pool.claims, asked)
	assert.Equal(t, "cpu", pool.overLimit(running), "a successor that is on its way takes the last room")
	pool.claims = append(pool.claims, running)
	assert.Equal(t, "cpu, nodes", pool.overLimit(running))
}
