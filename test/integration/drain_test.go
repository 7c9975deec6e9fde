//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

// singleOn builds a Deployment of one pod that starts on the node, and gets no handoff.
func singleOn(node, name string) *appsv1.Deployment {
	deployment := sandbox.Singleton(name)
	sandbox.PreferNode(&deployment.Spec.Template.Spec, node)
	return deployment
}

// rollingOn builds a Deployment whose pods all start on the node.
func rollingOn(node, name string, replicas int32) *appsv1.Deployment {
	deployment := sandbox.Deployment(name, replicas)
	sandbox.PreferNode(&deployment.Spec.Template.Spec, node)
	return deployment
}

func cacheOn(node string) *appsv1.Deployment {
	cache := singleOn(node, "cache")
	cache.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	return cache
}

func TestARefusedDrainTouchesNoMachineUntilAFlagAllowsIt(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(cacheOn("w1"), sandbox.Pod("bare", "w1"))
	r.Start(rig.Config{})

	output := r.Upgrade("--node", "w1", "--skip-check", "undrainable-pods").Exits(1)
	assert.Regexp(t, `node w1 failed: drain: pod default/bare has no controller.*pod default/cache-\S+ keeps data in an emptyDir`, output)
	assert.Empty(t, r.Record().Updates)
	assert.Empty(t, r.Record().PodsRemoved)
	r.LeftNothing()

	r.Upgrade("--node", "w1", "--drain-force", "--delete-emptydir-data", "--grace-period", "5").Exits(0)
	assert.Equal(t, []string{"w2"}, r.Outdated())
	r.KeptPromises(1)
}

func TestCordonOnlyEvictsNothing(t *testing.T) {
	r := rig.New(t, 1)
	r.Run(cacheOn("w1"), sandbox.BudgetMinAvailable("cache", "1"))
	r.Start(rig.Config{AllowUndrained: true})

	r.Upgrade("--cordon-only").Exits(0)
	record := r.Record()
	require.Len(t, record.Updates, 1)
	assert.True(t, record.Updates[0].Cordoned)
	assert.Empty(t, record.PodsRemoved)
	r.LeftNothing()
}

func TestAWaivedDrainFailureEvictsWhatItMayAndSaysWhatStayed(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(cacheOn("w1"), singleOn("w1", "web"), sandbox.Pod("batch", "w1"))
	r.Start(rig.Config{Policy: "drain: {waitFor: {selectors: [app=batch], timeout: 1s}}", AllowUndrained: true})

	output := r.Upgrade("--node", "w1", "--fail-on-drain-error=false").Exits(0)
	assert.Regexp(t, `w1: not drained, and that was waived: pod default/batch has not finished; pod default/cache-`, output)
	assert.Equal(t, map[string]int{"default/web": 1}, r.Record().PodsRemoved)
	assert.Equal(t, []string{"w1"}, r.Record().UpdatedNodes())
	r.LeftNothing()
}

func TestSelectedPodsHaveTheirOwnDeadlineAndAGivenBackNodeCanStillPass(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(sandbox.Pod("batch", "w1"))
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Policy: "drain: {timeout: 1h, waitFor: {selectors: [app=batch], timeout: 2s}}"})

	run := r.Upgrade()
	require.Equal(t, []string{"w2"}, hold.Await(1))
	r.AwaitOutput(run, "w1: given back, to be tried again after the others: gave up after 2s of waiting for pod default/batch to finish")
	assert.False(t, r.Node("w1").Spec.Unschedulable)
	assert.NotContains(t, r.Node("w1").Labels, corev1.LabelNodeExcludeBalancers)
	assert.Empty(t, r.Record().PodsRemoved)

	finish := []byte(`{"metadata": {"annotations": {"` + sandbox.Finishes + `": "true"}}}`)
	_, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(t.Context(), "batch", types.MergePatchType, finish, metav1.PatchOptions{})
	r.Must(err)
	hold.Release()
	run.Exits(0)
	assert.Equal(t, []string{"w2", "w1"}, r.Record().UpdatedNodes())
	r.KeptPromises(1)
}

func TestOnlyTheWorkersConfigCanEscalate(t *testing.T) {
	r := rig.New(t, 2)
	web := singleOn("w1", "web")
	web.Spec.Template.Finalizers = []string{"example.com/unowned"}
	r.Run(web, sandbox.BudgetMinAvailable("web", "1"))
	r.Start(rig.Config{Policy: "drain: {escalate: {deletePodsAfter: 1s, stripFinalizersAfter: 2s}}"})

	asked := r.Worker.Temporal("workflow", "execute", "-w", "refit/prod", "--type", "UpgradeCluster", "--task-queue", "refit",
		"--input", `{"cluster": "prod", "version": "1.34.3", "policy": {"escalate": {"deletePodsAfter": "1s"}}}`)
	assert.Contains(t, asked.Exits(1), `unknown field "escalate"`)

	output := r.Upgrade("--node", "w1").Exits(0)
	assert.Regexp(t, `w1: deleted pod default/web-\S+, which could not be evicted for 1s`, output)
	assert.Contains(t, output, "w1: stripped the finalizer example.com/unowned from pod default/web-")
	r.KeptPromises(1)
}

func TestAHandoffThatTimesOutIsUndone(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(rollingOn("w1", "web", 1))
	r.Must(r.Kubelet("w2").KeepPodsUnready(t.Context(), "web"))
	r.Start(rig.Config{Policy: "drain: {handoff: true}"})

	output := r.Upgrade("--node", "w1", "--drain-timeout", "2s").Exits(1)
	assert.Contains(t, output, "node w1 failed: drain: gave up after 2s of waiting for the replacement of pod default/web-")
	assert.Empty(t, r.Record().Updates)
	r.LeftNothing()
	r.Await("the spare copy to go", func() bool {
		pods, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == 1 && pods.Items[0].Spec.NodeName == "w1"
	})
	assert.Equal(t, 1, r.Record().LowestReady["default/web"])
}
