//go:build integration

package integration

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestAPoolKeepsToItsOwnBudgetWhileAnotherUsesTheRest(t *testing.T) {
	r := rig.New(t, 0)
	r.AddNodes(append(rig.Workers("db", "db", 3), rig.Workers("web", "web", 4)...)...)
	r.Start(rig.Config{Policy: "maxUnavailable: 3, pools: {db: {maxUnavailable: 1}, wbe: {maxUnavailable: 1}}"})
	r.Upgrade("--node", "db1").Exits(0)

	release := make(chan struct{})
	r.AfterUpdate(func(_ context.Context, call sandbox.Call) error {
		if call.Node != "db2" && call.Node != "web1" { // the canaries
			<-release
		}
		return nil
	})
	run := r.Upgrade()
	r.Await("a full window", func() bool { return r.Record().PeakDownByPool["web"] == 2 })
	close(release)
	assert.Contains(t, run.Exits(0), "pool/wbe", "a misspelt pool is pointed out")
	assert.Equal(t, 1, r.Record().PeakDownByPool["db"])
	r.KeptPromises(3)
}

func TestThePolicyNamesDaemonSetsToIgnoreAndTaintsToWaitFor(t *testing.T) {
	r := rig.New(t, 1)
	r.Run(sandbox.DaemonSet("flaky"))
	setTaints := func(ctx context.Context, taints ...corev1.Taint) error {
		return r.EditNode(ctx, "w1", func(node *corev1.Node) { node.Spec.Taints = taints })
	}
	r.AfterUpdate(func(ctx context.Context, _ sandbox.Call) error {
		return errors.Join(r.Kubelet("w1").KeepPodsUnready(ctx, "flaky"), setTaints(ctx, corev1.Taint{Key: "warming-up", Effect: corev1.TaintEffectNoSchedule}))
	})
	r.Start(rig.Config{Policy: "ungatedDaemonSets: [default/flaky], startupTaints: [warming-up]"})

	run := r.Upgrade()
	r.AwaitOutput(run, "the taint warming-up to be lifted")
	r.Must(setTaints(t.Context()))
	assert.NotContains(t, run.Exits(0), "flaky")
	assert.Zero(t, r.ReadyPods("flaky"))
	r.KeptPromises(1)
}

func TestANodeThatRegistersAnewPassesOnlyWithTheTaintThatReservesIt(t *testing.T) {
	r := rig.New(t, 1)
	reserved := corev1.Taint{Key: "dedicated", Value: "gpu", Effect: corev1.TaintEffectNoSchedule}
	r.AddNodes(sandbox.Node{Name: "w2", Taints: []corev1.Taint{reserved}})
	trainer := sandbox.Deployment("trainer", 1)
	trainer.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: reserved.Key, Operator: corev1.TolerationOpExists}}
	r.Run(trainer)
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error {
		if err := r.RemoveNode(ctx, call.Node); err != nil {
			return err
		}
		return r.AddNode(ctx, sandbox.Node{Name: call.Node, Version: call.Version})
	})
	r.Start(rig.Config{})

	output := r.Upgrade("--ready-timeout", "5s").Exits(1)
	assert.Contains(t, output, "w1: upgraded")
	r.IsBroken("w2", "taint dedicated=gpu:NoSchedule (used by deployment/default/trainer)")
	r.KeptPromises(1, "w2")
}

func TestAFailingControlPlaneCommandStartsNoNode(t *testing.T) {
	r := rig.NewOld(t)
	r.AddNodes(rig.Workers("w", "", 1)...)
	r.OnControlPlane(func(context.Context, sandbox.Call) error { return errors.New("etcd backup is missing") })
	r.Start(rig.Config{ControlPlane: true})

	assert.Contains(t, r.Upgrade().Exits(1), "etcd backup is missing")
	assert.Len(t, r.Record().ControlPlaneCalls, 1)
	assert.Empty(t, r.Record().Cordoned)
	r.LeftNothing()
}
