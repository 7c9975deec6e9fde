package gate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/test/sandbox"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func TestALostLabelIsHeldAgainstANodeByWhatAsksForIt(t *testing.T) {
	const zone, disk, rack = corev1.LabelTopologyZone, "topology.topolvm.io/node", "rack"
	ctx, sandboxed := t.Context(), sandboxtest.Borrow(t)
	require.NoError(t, sandboxed.AddNode(ctx, sandbox.Node{Name: "w2", Zone: "a"}))
	for name, where := range map[string][2]string{"in-a": {zone, "a"}, "in-b": {zone, "b"}, "local": {disk, "w1"}} {
		volume, _ := sandbox.LocalVolume(name, corev1.NodeSelectorRequirement{Key: where[0], Operator: corev1.NodeSelectorOpIn, Values: where[1:]})
		require.NoError(t, sandboxed.Create(ctx, volume))
	}
	set := sandbox.StatefulSet("db", 0)
	set.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: rack, WhenUnsatisfiable: corev1.DoNotSchedule}}
	require.NoError(t, sandboxed.Create(ctx, set))

	cluster := &kube.Cluster{Client: sandboxed.Client}
	uid, err := cluster.UID(ctx)
	require.NoError(t, err)
	view, release := new(kube.Cache).View(cluster, uid)
	defer release()
	inUse := func(isSuccessor bool, key, had, has string) []string {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "w1", Labels: map[string]string{key: has}}}
		if has == "" {
			node.Labels = nil
		}
		losses, err := gate.Lost(ctx, &kube.Locked{Cluster: cluster, View: view}, node, kube.Traits{Labels: map[string]string{key: had}}, isSuccessor)
		require.NoError(t, err)
		return losses.InUse
	}

	assert.Equal(t, []string{"label " + zone + "=b (used by pv/in-b)"}, inUse(true, zone, "b", "c"))
	assert.Empty(t, inUse(true, zone, "a", "c"), "another node is in that zone")
	assert.Empty(t, inUse(true, disk, "w1", "w9"), "the plan has answered for the old machine's disks")
	assert.Equal(t, []string{"label " + disk + "=w1 (used by pv/local)"}, inUse(false, disk, "w1", "w9"))
	assert.Equal(t, []string{"label rack=1 (used by statefulset/default/db)"}, inUse(true, rack, "1", ""))
	assert.Empty(t, inUse(false, rack, "1", "2"), "any value will do for a spread")
}
