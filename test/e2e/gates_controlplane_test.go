package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestTheNextControlPlaneNodeWaitsForEveryMember(t *testing.T) {
	r := rig.New(t, 1)
	ctx := t.Context()
	r.AddNodes(rig.ControlPlane(3)...)
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Policy: "maxUnavailable: 3"})
	assert.Contains(t, r.Upgrade("--role", "worker").Exits(3), "version-skew", "the API server that answers is new, but the others are not")

	run := r.Upgrade()
	waits := func(text string) {
		t.Helper()
		r.AwaitOutput(run, text)
		assert.Equal(t, []string{"cp1"}, r.Record().Cordoned)
	}
	hold.Await(1)
	r.Refit("pause").Exits(0)
	r.Must(r.Kubelet("cp1").KeepPodsUnready(ctx, "etcd"))
	hold.Release()
	waits("cp1: waiting for the control plane: pod kube-system/etcd-cp1 is not ready")
	r.Kubelet("cp1").ReleasePods()
	waits("cp1: upgraded")

	pods := r.Client.CoreV1().Pods(metav1.NamespaceSystem)
	etcd, err := pods.Get(ctx, "etcd-cp1", metav1.GetOptions{})
	r.Must(err)
	r.Must(pods.Delete(ctx, etcd.Name, *metav1.NewDeleteOptions(0)))
	r.Refit("resume").Exits(0)
	waits("cp1 has no etcd pod")

	r.Kubelet("cp1").Stop()
	waits("cp1 is not responding")
	etcd.ResourceVersion = ""
	r.Must(r.Create(ctx, etcd))
	r.Must(r.Kubelet("cp1").Start(ctx))

	run.Exits(0)
	assert.Equal(t, []string{"cp1", "cp2", "cp3", "w1"}, r.Record().UpdatedNodes())
	r.KeptPromises(1)
}

func TestAControlPlaneNodeIsJudgedByWhatItsNewKubeletSays(t *testing.T) {
	r := rig.New(t, 0)
	r.AddNodes(rig.ControlPlane(3)...)
	first := r.Kubelet("cp1")
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{})

	run := r.Upgrade()
	hold.Await(1)
	first.DelayStaticPods(true)
	hold.Release()
	r.AwaitOutput(run, "cp1: waiting for the new kubelet to report on etcd-cp1, kube-apiserver-cp1")
	assert.True(t, r.Node("cp1").Spec.Unschedulable, "although it and its pods all show as Ready")

	first.DelayStaticPods(false)
	run.Exits(0)
	r.KeptPromises(0)
}

func TestNoPodIsEvictedWhileTheControllerManagerIsNotAtWork(t *testing.T) {
	r := rig.New(t, 2)
	web := sandbox.Deployment("web", 2)
	sandbox.PreferNode(&web.Spec.Template.Spec, "w1")
	r.Run(web)
	r.Start(rig.Config{})
	thaw, err := r.FreezeControllers()
	r.Must(err)
	defer thaw()

	run := r.Upgrade("--node", "w1")
	r.AwaitOutput(run, "w1: waiting for the controller manager to notice the cordon")
	assert.Zero(t, r.Record().PodsRemoved["default/web"])
	thaw()
	run.Exits(0)
	// Not the budget: a controller manager that wakes after the node grace period takes every node for silent, for a moment.
	assert.Empty(t, r.Record().UnsafeUpdates())
	r.LeftNothing()
}
