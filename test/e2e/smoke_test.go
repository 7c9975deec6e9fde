package e2e

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/engine/precheck"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

const deadService = "waiting for the Service default/kubernetes to answer at its cluster IP on "

func TestServicesThatDieWithTheControlPlaneStopThisRunAndTheNext(t *testing.T) {
	r := rig.NewOld(t)
	r.AddNodes(rig.Workers("w", "", 2)...)
	r.OnControlPlane(func(ctx context.Context, call sandbox.Call) error {
		r.Kubelet("w2").BreakServices(true)
		return r.DefaultControlPlane(ctx, call)
	})
	r.Start(rig.Config{ControlPlane: true})

	assert.Regexp(t, "the smoke test after the control plane failed: .*"+deadService+"w2, which worked before", r.Upgrade("--validation-timeout", "10s").Exits(1))
	again := r.Upgrade("--validation-timeout", "10s").Exits(1)
	assert.Contains(t, again, "nodes failed the smoke test of an earlier run")
	assert.Regexp(t, "the smoke test before the upgrade failed: .*"+deadService+"w2", again)
	assert.Empty(t, r.Record().Cordoned)
	r.LeftNothing()

	r.Kubelet("w2").BreakServices(false)
	assert.Contains(t, r.Upgrade().Exits(0), "the smoke test after the upgrade passed on 2 nodes")
	r.KeptPromises(1)
	_, err := r.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), kube.RecordName, metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "the record has gone")
}

func TestACanaryOnWhichNoServiceAnswersStaysCordoned(t *testing.T) {
	r := rig.New(t, 2)
	r.AfterUpdate(func(_ context.Context, call sandbox.Call) error {
		r.Kubelet(call.Node).BreakServices(true)
		return nil
	})
	r.Start(rig.Config{Policy: "validationTimeout: 10s"})

	for range 2 { // the second run must not take the damage for the norm
		r.Upgrade().Exits(1)
		r.IsBroken("w1", deadService+"w1")
	}
	assert.Equal(t, []string{"w1", "w1"}, r.Record().UpdatedNodes())
	r.LeftNothing("w1")
}

func TestTheRolesOfTheLastReleaseStillDoAndThePlanSaysWhatTheyCost(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(sandbox.Deployment("web", 1))
	roles, err := os.ReadFile("testdata/rbac-before-the-smoke-test.yaml")
	r.Must(err)
	r.Run(rig.Objects(t, string(roles))...)
	cluster, err := kube.Source{Kubeconfig: r.UserKubeconfig}.Connect()
	r.Must(err)
	r.Await("the roles to take effect", func() bool {
		missing, _, err := precheck.Access(t.Context(), cluster, upgrade.Run{})
		return err == nil && len(missing) == 0
	})
	r.Start(rig.Config{Kubeconfig: r.UserKubeconfig})

	output := r.Upgrade().Exits(0)
	assert.Contains(t, output, "smoke-test: that pods start and Services answer may go untested")
	assert.Contains(t, output, "rbac: the worker is not allowed to patch pods, so no Deployment gets a handoff")
	assert.Regexp(t, "interrupted deployment/default/web, which had no handoff: .*forbidden", output)
	assert.Regexp(t, "not tested on w1.*: the cluster refuses refit's pod: .*forbidden", r.Status().Warnings)
	r.KeptPromises(1)
}

func TestAnAdministratorsRunMakesTheSmokeTestsNamespaceAndRemovesIt(t *testing.T) {
	r := rig.New(t, 1)
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Kubeconfig: r.Kubeconfig})
	namespace := func() (*corev1.Namespace, error) {
		return r.Client.CoreV1().Namespaces().Get(t.Context(), kube.SmokeTestNamespace, metav1.GetOptions{})
	}

	run := r.Upgrade()
	hold.Await(1)
	made, err := namespace()
	r.Must(err)
	assert.Equal(t, "restricted", made.Labels["pod-security.kubernetes.io/enforce"])
	hold.Release()
	assert.Contains(t, run.Exits(0), "the smoke test after the upgrade passed on 1 node")
	assert.Empty(t, r.Status().Warnings)
	left, err := namespace()
	assert.True(t, apierrors.IsNotFound(err) || left.DeletionTimestamp != nil, "the namespace is being removed")
	r.KeptPromises(1)
}
