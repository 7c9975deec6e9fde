//go:build integration

package integration

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestThePostCheckFindsServicesThatDiedOnANodeWhichWasNoCanary(t *testing.T) {
	r := rig.New(t, 2)
	r.AfterUpdate(func(_ context.Context, call sandbox.Call) error {
		r.Kubelet(call.Node).BreakServices(call.Node == "w2")
		return nil
	})
	r.Start(rig.Config{Policy: "validationTimeout: 10s, onFailure: pause"})

	run := r.Upgrade()
	r.AwaitOutput(run, "paused, waiting for")
	assert.Regexp(t, "the smoke test after the upgrade failed: .* on w2", r.Status().WaitingFor)
	r.Kubelet("w2").BreakServices(false)
	r.Refit("resume").Exits(0)
	run.Exits(0)
	r.KeptPromises(1)
}

func TestWhatNeverWorkedOrCannotBeTriedFailsNoSmokeTest(t *testing.T) {
	r := rig.New(t, 4)
	r.Kubelet("w1").BreakServices(true)
	for node, status := range map[string]string{"w2": `{"nodeInfo":{"operatingSystem":"windows"}}`, "w3": `{"allocatable":{"pods":"0"}}`} {
		_, err := r.Client.CoreV1().Nodes().PatchStatus(t.Context(), node, []byte(`{"status":`+status+`}`))
		r.Must(err)
	}
	r.Start(rig.Config{})

	assert.Contains(t, r.Upgrade().Exits(0), "the smoke test before the upgrade passed on 1 node")
	assert.Equal(t, []string{"the smoke test before the upgrade: " +
		"not tested on w1: even before the upgrade, refit waited in vain for the Service default/kubernetes to answer at its cluster IP; " +
		"not tested on w3: the node has no room for another pod"}, r.Status().Warnings)
	r.KeptPromises(1)
}

func TestAPolicyOrAQuotaThatComesMidwayIsAWarning(t *testing.T) {
	r := rig.New(t, 1)
	ctx, namespaces := t.Context(), r.Client.CoreV1().Namespaces()
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{})

	run := r.Upgrade()
	hold.Await(1)
	latest := `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce-version":"latest"}}}`
	_, err := namespaces.Patch(ctx, kube.SmokeTestNamespace, types.MergePatchType, []byte(latest), metav1.PatchOptions{})
	r.Must(err)
	hold.Release()
	run.Exits(0)
	assert.Regexp(t, "a pod starts, but no Service could be tried, .*probe", r.Status().Warnings)

	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quotas := r.Client.CoreV1().ResourceQuotas(kube.SmokeTestNamespace)
	quota, err := quotas.Create(ctx, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}, metav1.CreateOptions{})
	r.Must(err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	_, err = quotas.UpdateStatus(ctx, quota, metav1.UpdateOptions{})
	r.Must(err)
	r.Upgrade("--force").Exits(0)
	assert.Regexp(t, "not tested on w1: .*exceeded quota", r.Status().Warnings)
	r.KeptPromises(1)
}

func TestTheSmokeTestUsesAPauseImageThatANodeHasAndACancelLeavesNoPod(t *testing.T) {
	r := rig.New(t, 1)
	r.AddNodes(sandbox.Node{Name: "w2", Images: []corev1.ContainerImage{
		{Names: []string{"mirror.invalid/pause-and-resume/app:1"}},
		{Names: []string{"mirror.invalid/k8s/pause@sha256:00", "mirror.invalid/k8s/pause:3.9"}},
	}})
	r.Kubelet("w1").BreakServices(true)
	r.Start(rig.Config{})

	run := r.Upgrade()
	r.Await("the pod on w1", func() bool {
		pods, err := r.Client.CoreV1().Pods(kube.SmokeTestNamespace).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=w1"})
		return err == nil && len(pods.Items) == 1 && assert.Equal(t, "mirror.invalid/k8s/pause:3.9", pods.Items[0].Spec.Containers[0].Image)
	})
	r.Worker.Kill()
	r.Worker.Restart()
	r.Refit("cancel").Exits(0)
	run.Exits(4)
	r.LeftNothing()
}
