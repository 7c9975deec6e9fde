//go:build bench

package bench

import (
	"context"
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

var heldFlag = flag.Duration("held", 10*time.Second, "Cancel: how long the drains have been held when it comes")

// BenchmarkCancel times `refit cancel` from its start until every node whose drain was held is uncordoned.
func BenchmarkCancel(b *testing.B) {
	r := newBench(b)
	drains := *windowFlag
	r.stageHeldDrains(drains)
	r.start()
	upgrade := r.Upgrade("--max-unavailable", strconv.Itoa(drains))
	r.Await("a budget to hold each drain", func() bool {
		budgets, err := r.Client.PolicyV1().PodDisruptionBudgets("").List(b.Context(), metav1.ListOptions{})
		r.Must(err)
		return allSpent(budgets.Items)
	})
	time.Sleep(*heldFlag) // a drain that has waited a while may be slower to notice than one that has just begun

	awaitUncordoned := r.watchCordons(drains)
	var cancel *rig.Command
	run := r.measure("refit cancel", func() {
		cancel = r.Refit("cancel", rig.Name)
		awaitUncordoned()
	})
	cancel.Exits(0)
	upgrade.Exits(4)
	r.KeptPromises(drains)
	assert.Equal(b, []string{"canary"}, r.Record().UpdatedNodes())
	report(b, run.seconds, "s", 3)
}

// stageHeldDrains gives nodes a Deployment each, with a budget of one pod. Its pods never become Ready on the spare nodes.
// A canary goes first, since the window stays shut until one node is through and has run a workload.
func (r *bench) stageHeldDrains(count int) {
	old, spares := rig.Workers("w", "", count), rig.Workers("spare", "", count)
	r.AddNodes(old...)
	for _, node := range old {
		app := sandbox.Deployment("on-"+node.Name, 5)
		sandbox.PreferNode(&app.Spec.Template.Spec, node.Name)
		r.Run(app, sandbox.BudgetMaxUnavailable(app.Name, "1"))
	}
	for i := range spares {
		spares[i].Version = sandbox.NewVersion
	}
	for _, node := range append(spares, sandbox.Node{Name: "canary"}) {
		r.AddNodes(node)
		r.Must(r.Kubelet(node.Name).KeepPodsUnready(r.B.Context(), "on-"))
	}
	proof := sandbox.Singleton("proof")
	sandbox.PinToNode(&proof.Spec.Template.Spec, "canary")
	r.Run(proof)
}

func allSpent(budgets []policyv1.PodDisruptionBudget) bool {
	for _, budget := range budgets {
		if budget.Status.DisruptionsAllowed > 0 {
			return false
		}
	}
	return true
}

// watchCordons checks that so many nodes are cordoned, and returns a wait until none is.
func (r *bench) watchCordons(count int) (awaitUncordoned func()) {
	ctx, cancel := context.WithTimeout(r.B.Context(), 3*time.Minute)
	r.B.Cleanup(cancel)
	nodes, err := r.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	r.Must(err)
	require.Len(r.B, nodes.Items, count, "cordoned nodes")
	cordoned := map[string]bool{}
	for _, node := range nodes.Items {
		cordoned[node.Name] = true
	}
	watch, err := r.Client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: nodes.ResourceVersion})
	r.Must(err)
	return func() {
		defer watch.Stop()
		for len(cordoned) > 0 {
			node, ok := (<-watch.ResultChan()).Object.(*corev1.Node)
			require.True(r.B, ok, "the watch ended with these still cordoned: %v", cordoned)
			if !node.Spec.Unschedulable {
				delete(cordoned, node.Name)
			}
		}
	}
}
