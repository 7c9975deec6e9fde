//go:build integration

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

// withAddOns starts a run that is paused after its pre-checks and its first node, w1.
func withAddOns(t *testing.T, workers int) (*rig.Rig, *rig.Command) {
	r := rig.New(t, workers)
	dns, proxy := sandbox.Deployment("coredns", 2), sandbox.DaemonSet("kube-proxy")
	dns.Namespace, proxy.Namespace = metav1.NamespaceSystem, metav1.NamespaceSystem
	r.Run(dns, proxy)
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})
	run := r.Upgrade()
	hold.Await(1)
	r.Refit("pause").Exits(0)
	r.Await("the pause", func() bool { return r.Status().Paused })
	hold.Release()
	r.AwaitOutput(run, ": upgraded (1 done")
	return r, run
}

// rollOut gives an add-on a new template, whose pods are Ready or never are.
func rollOut(r *rig.Rig, name string, ready bool) {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:"%t"}}}}}`, sandbox.NeverReady, !ready)
	apps, err := r.Client.AppsV1(), error(nil)
	if name == "coredns" {
		_, err = apps.Deployments(metav1.NamespaceSystem).Patch(r.T.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	} else {
		_, err = apps.DaemonSets(metav1.NamespaceSystem).Patch(r.T.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	r.Must(err)
}

func TestNoDrainBeginsDuringARolloutOfCoreDNSOrKubeProxy(t *testing.T) {
	r, run := withAddOns(t, 2)
	rollOut(r, "coredns", false)
	rollOut(r, "kube-proxy", false)
	r.Refit("resume").Exits(0)

	r.AwaitOutput(run, "waiting for the rollout of CoreDNS to end")
	rollOut(r, "coredns", true)
	r.AwaitOutput(run, "waiting for the rollout of kube-proxy to pass w")
	assert.Len(t, r.Record().Cordoned, 1)
	rollOut(r, "kube-proxy", true)

	run.Exits(0)
	assert.Empty(t, r.Status().Warnings)
	r.KeptPromises(1)
}

func TestARolloutThatADownNodeHasStalledIsAWarning(t *testing.T) {
	r, run := withAddOns(t, 3)
	ctx := t.Context()
	r.AddNodes(sandbox.Node{Name: "down", Labels: map[string]string{"refit.dev/ignore": "true"}})
	pods := func() []corev1.Pod {
		list, err := r.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=down,status.phase=Running"})
		r.Must(err)
		return list.Items
	}
	r.Await("its kube-proxy", func() bool { return len(pods()) == 1 })
	r.Kubelet("down").Stop()
	r.Await("the cluster to notice", func() bool { return !kube.Serving(&pods()[0]) })
	rollOut(r, "kube-proxy", true)
	r.Refit("resume").Exits(0)

	run.Exits(0)
	assert.Equal(t, []string{"the rollout of kube-proxy is stalled by nodes that are down, or where it was unready before this run: down"}, r.Status().Warnings)
}
