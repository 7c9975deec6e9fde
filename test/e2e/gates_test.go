package e2e

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestABadImageCostsOneNodeAndEachPoolOpensAfterItsOwnCanary(t *testing.T) {
	r := rig.New(t, 0)
	r.AddNodes(slices.Concat(rig.Workers("a", "a", 3), rig.Workers("b", "b", 3))...)
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error { return r.Kubelet(call.Node).SetReady(ctx, false) })
	r.Start(rig.Config{Policy: "maxUnavailable: 4"})

	assert.Contains(t, r.Upgrade("--ready-timeout", "2s").Exits(1), "a1: started (canary of pool a)")
	assert.Equal(t, []string{"a1"}, r.Record().Cordoned)
	r.IsBroken("a1", "waiting for the node to be Ready")
	r.KeptPromises(1, "a1")

	r.Must(r.Kubelet("a1").SetReady(t.Context(), true))
	hold := r.HoldUpdates(1)
	run := r.Upgrade()
	assert.ElementsMatch(t, []string{"a2", "a3", "b1"}, hold.Await(3))
	assert.Len(t, r.Status().InFlight, 3, "a slot is free, but pool b waits for its canary")
	assert.Equal(t, []corev1.Taint{{Key: "refit.dev/outdated", Effect: corev1.TaintEffectPreferNoSchedule}}, r.Node("b2").Spec.Taints)
	hold.Release()
	run.Exits(0)
	assert.Empty(t, r.Outdated())
	r.KeptPromises(4)
}

func TestALostLabelStopsEveryRunUntilItIsBack(t *testing.T) {
	r := rig.New(t, 0)
	labels := map[string]string{"disk": "ssd", "reflector": "true", "gpu": "a100", "owner": "ana"}
	for _, node := range rig.Workers("w", "", 3) {
		node.Labels = labels
		r.AddNodes(node)
	}
	db, router, idle := sandbox.Deployment("db", 2), sandbox.DaemonSet("router"), sandbox.Deployment("idle", 0)
	db.Spec.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	router.Spec.Template.Spec.NodeSelector = map[string]string{"reflector": "true"}
	idle.Spec.Template.Spec.NodeSelector = map[string]string{"gpu": "a100"}
	r.Run(db, router, idle)
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error {
		return r.EditNode(ctx, call.Node, func(node *corev1.Node) {
			for key := range labels {
				delete(node.Labels, key)
			}
		})
	})
	r.Start(rig.Config{Policy: "maxUnavailable: 2, maxFailures: 2"})

	for range 2 {
		r.Upgrade("--ready-timeout", "2s").Exits(1)
		r.IsBroken("w1", "disk=ssd (used by deployment/default/db)")
		r.IsBroken("w1", "reflector=true (used by daemonset/default/router)")
		r.IsBroken("w1", "gpu=a100 (used by deployment/default/idle)")
		r.IsBroken("w1", "owner=ana")
	}
	assert.Equal(t, []string{"w1", "w1"}, r.Record().UpdatedNodes())

	r.OnUpdate(r.DefaultUpdate)
	r.Must(r.EditNode(t.Context(), "w1", func(node *corev1.Node) {
		node.Labels["disk"], node.Labels["reflector"], node.Labels["gpu"] = "ssd", "true", "a100"
	}))
	assert.Contains(t, r.Upgrade().Exits(0), "no pod or volume depends on it: label owner=ana")
	r.KeptPromises(2)
}

func TestANodeHoldsItsSlotAtEachGateButNotForWhatWasAlreadyUnhealthy(t *testing.T) {
	r := rig.New(t, 2)
	ctx := t.Context()
	r.AddNodes(sandbox.Node{Name: "other", Pool: "other"}, sandbox.Node{Name: "young", Pool: "other", Booting: true})
	r.SetCordon("other", true)
	web := sandbox.Singleton("web")
	sandbox.PreferNode(&web.Spec.Template.Spec, "w1")
	agent, dns, sick, job := sandbox.DaemonSet("agent"), sandbox.DaemonSet("dns"), sandbox.DaemonSet("sick"), sandbox.Pod("job", "w2")
	sick.Spec.Template.Annotations[sandbox.NeverReady], job.Annotations[sandbox.Finishes] = "true", "true"
	for _, spec := range []*corev1.PodSpec{&dns.Spec.Template.Spec, &sick.Spec.Template.Spec, &job.Spec} {
		spec.PriorityClassName = "system-node-critical"
	}
	r.Must(r.Create(ctx, agent, dns, sick))
	r.Run(web, job)
	r.Await("the agents", func() bool { return r.ReadyPods("agent") == 3 && r.ReadyPods("dns") == 3 })
	r.Must(r.Kubelet("w2").KeepPodsUnready(ctx, "web"))
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})

	run := r.Upgrade("--pool", "default")
	waits := func(text string, cordoned bool) {
		t.Helper()
		r.AwaitOutput(run, "w1: waiting for "+text)
		assert.Equal(t, cordoned, r.Node("w1").Spec.Unschedulable, "cordoned while waiting for %s", text)
		assert.Equal(t, []string{"w1"}, r.Record().Cordoned)
	}
	hold.Await(1)
	starting := corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}
	r.Must(r.EditNode(ctx, "w1", func(node *corev1.Node) { node.Spec.Taints = append(node.Spec.Taints, starting) }))
	r.Must(r.Kubelet("w1").KeepPodsUnready(ctx, "agent"))
	hold.Release()
	waits("daemonset/default/agent to be ready", true)

	r.Kubelet("w1").ReleasePods()
	waits("the taint node.cilium.io/agent-not-ready to be lifted", true)

	r.Must(r.EditNode(ctx, "w1", func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&starting) })
	}))
	waits("deployment/default/web to recover (0 of 1 ready", false)

	r.Must(r.Kubelet("w1").KeepPodsUnready(ctx, "dns"))
	r.Kubelet("w2").ReleasePods()
	waits("critical pod default/dns-", false)

	r.Kubelet("w1").ReleasePods()
	run.Exits(0)
	assert.Equal(t, []string{"other", "young"}, r.Outdated())
	r.KeptPromises(3, "other") // the observer counts the booting node, and refit does not
}
