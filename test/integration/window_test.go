//go:build integration

package integration

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestTheSoftTaintMakesPodsMoveOnce(t *testing.T) {
	r := rig.New(t, 3)
	// Left to itself, the pod would go from w2 to w3, just ahead of that node's drain.
	web := sandbox.Deployment("web", 1)
	sandbox.PreferNode(&web.Spec.Template.Spec, "w2")
	preferred := &web.Spec.Template.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	next := (*preferred)[0].DeepCopy()
	next.Weight, next.Preference.MatchExpressions[0].Values = 50, []string{"w3"}
	*preferred = append(*preferred, *next)
	r.Run(web)
	r.Start(rig.Config{})

	r.Upgrade().Exits(0)
	assert.Equal(t, 1, r.Record().PodsRemoved["default/web"])
	r.KeptPromises(1)
}

func TestOneSlowNodeDoesNotTurnTheWindowIntoBatches(t *testing.T) {
	r := rig.New(t, 5)
	ctx := t.Context()
	web, dns := sandbox.Deployment("web", 10), sandbox.DaemonSet("dns")
	dns.Spec.Template.Spec.PriorityClassName = "system-node-critical"
	r.Run(web, dns)
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error {
		if call.Node == "w2" {
			return r.Kubelet("w2").SetReady(ctx, false)
		}
		return nil
	})
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})

	run := r.Upgrade()
	r.AwaitOutput(run, "w5: upgraded")
	assert.True(t, r.Node("w2").Spec.Unschedulable, "three nodes have gone past it")
	r.Must(r.Kubelet("w2").SetReady(ctx, true))
	run.Exits(0)
	r.KeptPromises(2)
}

func TestANodeDoesNotWaitForPodsThatAnotherIsStillMoving(t *testing.T) {
	r := rig.New(t, 4)
	r.Must(r.Kubelet("w1").SetVersion(t.Context(), sandbox.NewVersion))
	r.AddNodes(sandbox.Node{Name: "canary"})
	db := sandbox.StatefulSet("db", 5)
	db.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: db.Spec.Selector,
	}}
	r.Run(db, sandbox.BudgetMaxUnavailable("db", "2")) // one pod on each node, which can only come back to the same node
	release := make(chan struct{})
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error {
		if call.Node == "w2" {
			select {
			case <-release:
			case <-ctx.Done():
			}
		}
		return nil
	})
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})

	run := r.Upgrade()
	r.AwaitOutput(run, "w4: upgraded")
	assert.Equal(t, 4, r.ReadyPods("db"), "w2's pod has nowhere to go")
	close(release)
	run.Exits(0)
	assert.Equal(t, 3, r.Record().LowestReady["default/db"])
	r.KeptPromises(2)
}

func TestATopologyKeyKeepsTheWindowInOneZone(t *testing.T) {
	r := rig.New(t, 0)
	for i := range 3 {
		r.AddNodes(sandbox.Node{Name: fmt.Sprint(i, "-east"), Zone: "east"}, sandbox.Node{Name: fmt.Sprint(i, "-west"), Zone: "west"})
	}
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Policy: "maxUnavailable: 4"})

	run := r.Upgrade("--topology-key", corev1.LabelTopologyZone)
	assert.ElementsMatch(t, []string{"1-east", "2-east"}, hold.Await(2))
	hold.Release()
	run.Exits(0)
	for _, down := range r.Record().DownTogether {
		for _, node := range down {
			assert.Equal(t, down[0][2:], node[2:], "down together: %v", down)
		}
	}
	r.KeptPromises(3)
}

func TestNodesThatAreControlPlaneAndWorkerAtOnceGoOneByOne(t *testing.T) {
	r := rig.NewOld(t)
	for _, node := range rig.ControlPlane(3) {
		node.Schedulable = true
		r.AddNodes(node)
	}
	r.Run(sandbox.Deployment("web", 3), sandbox.BudgetMinAvailable("web", "2"), sandbox.DaemonSet("agent"))
	r.Start(rig.Config{Policy: "maxUnavailable: 100%"})

	r.Upgrade().Exits(0)
	assert.Equal(t, []string{"cp1", "cp2", "cp3"}, r.Record().UpdatedNodes())
	assert.Equal(t, sandbox.NewVersion, r.Version())
	assert.Equal(t, 2, r.Record().LowestReady["default/web"])
	r.KeptPromises(0)
}
