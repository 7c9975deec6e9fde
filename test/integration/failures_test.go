//go:build integration

package integration

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func failUpdatesOf(r *rig.Rig, nodes ...string) {
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error {
		if slices.Contains(nodes, call.Node) {
			return errors.New("the disk is full")
		}
		return r.DefaultUpdate(ctx, call)
	})
}

func TestToleratedFailuresKeepTheirSlotsAndStillFailTheRun(t *testing.T) {
	r := rig.New(t, 5)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})

	failUpdatesOf(r, "w2", "w3")
	assert.Contains(t, r.Upgrade("--max-failures", "5").Exits(1), "failed nodes hold every slot")
	assert.Equal(t, []string{"w2", "w3", "w4", "w5"}, r.Outdated())
	r.KeptPromises(2, "w2", "w3")

	failUpdatesOf(r, "w2")
	assert.Contains(t, r.Upgrade("--max-failures", "1").Exits(1), "3 nodes upgraded")
	assert.Equal(t, []string{"w2"}, r.Outdated())
	r.KeptPromises(2, "w2")

	// Clearing it by hand, as the docs say to.
	r.Must(r.EditNode(t.Context(), "w2", func(node *corev1.Node) { delete(node.Annotations, "refit.dev/failed") }))
	r.Refit("cleanup").Exits(0)
	r.LeftNothing()
}

func TestAControlPlaneNodeThatFailsOrVanishesStopsTheRun(t *testing.T) {
	r := rig.New(t, 1)
	r.AddNodes(rig.ControlPlane(3)...)
	r.Start(rig.Config{Policy: "maxFailures: 5"})

	failUpdatesOf(r, "cp1")
	r.Upgrade().Exits(1)
	r.IsBroken("cp1", "exit status 1")

	r.AfterUpdate(func(ctx context.Context, _ sandbox.Call) error { return r.RemoveNode(ctx, "cp3") })
	assert.Contains(t, r.Upgrade("--ready-timeout", "3s").Exits(1), "cp3 has left it")
	assert.Equal(t, []string{"cp1", "cp1"}, r.Record().UpdatedNodes(), "cp2 would have been the second of three to be down")
	r.KeptPromises(0)
}

func TestWorkloadsThatDoNotRecoverFailTheNodeButLeaveItInService(t *testing.T) {
	r := rig.New(t, 3)
	runOn(r, "w1", "web", 1)
	unreadyOnceMoved(r)
	r.Start(rig.Config{})
	failedInService := func() {
		t.Helper()
		assert.Contains(t, r.Node("w1").Annotations["refit.dev/failed"], "deployment/default/web to recover")
		assert.False(t, r.Node("w1").Spec.Unschedulable)
		assert.Equal(t, []string{"w1"}, r.Record().UpdatedNodes())
		r.KeptPromises(1, "w1")
	}

	r.Upgrade("--validation-timeout", "2s").Exits(1)
	failedInService()

	// Being broken, it is always first in the queue, so a drain that is stuck cannot be put off.
	slow := sandbox.Singleton("slow")
	slow.Spec.Template.Annotations[sandbox.StopDelay] = "1h"
	sandbox.PreferNode(&slow.Spec.Template.Spec, "w1")
	r.Run(slow)
	assert.Contains(t, r.Upgrade("--drain-timeout", "1s").Exits(1), "node w1 failed: drain")
	failedInService()
}

func TestWaiversLetARunGoPastAStuckDrainAndAFailedValidation(t *testing.T) {
	r := rig.New(t, 2)
	slow := sandbox.Singleton("slow")
	slow.Spec.Template.Annotations[sandbox.StopDelay] = "1h"
	sandbox.PreferNode(&slow.Spec.Template.Spec, "w1")
	r.Run(slow)
	r.Must(r.Kubelet("w2").KeepPodsUnready(t.Context(), "slow"))
	r.Start(rig.Config{AllowUndrained: true})

	output := r.Upgrade("--drain-timeout", "1s", "--fail-on-drain-error=false", "--validation-timeout", "1s", "--fail-on-validate-error=false").Exits(0)
	assert.Contains(t, output, "w1: not drained, and that was waived")
	assert.Contains(t, output, "w1: the cluster does not validate, and that was waived")
	assert.Empty(t, r.Outdated())
	r.LeftNothing()
}

func TestANodeThatVanishesIsAFailureOnlyOnceItsUpdateHasBegun(t *testing.T) {
	r := rig.New(t, 5)
	ctx := t.Context()
	runOn(r, "w3", "web", 1)
	proxy := r.NewProxy()
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Proxy: proxy})
	draining, drained := proxy.Hold(evicts), proxy.Hold(beginsUpdate("w4"))

	run := r.Upgrade()
	hold.Await(1)
	r.Must(r.RemoveNode(ctx, "w2"))
	r.AddNodes(sandbox.Node{Name: "w6"})
	hold.Release()
	draining.Await("w3's drain")
	r.Must(r.RemoveNode(ctx, "w3"))
	draining.Release()
	drained.Await("the end of w4's drain")
	r.Must(r.RemoveNode(ctx, "w4"))
	drained.Release()
	assert.Contains(t, run.Exits(0), "w3: gone before its update")
	assert.Equal(t, []string{"w1", "w5", "w6"}, r.Record().UpdatedNodes())

	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error { return r.RemoveNode(ctx, call.Node) })
	assert.Contains(t, r.Upgrade("--force", "--ready-timeout", "2s").Exits(1), "node w1 to register again")
	assert.Len(t, r.Record().Updates, 4, "an update that destroys machines destroys one")
	r.KeptPromises(1)
}
