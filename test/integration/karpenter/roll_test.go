//go:build karpenter

package karpenter_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/conformance"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

const (
	heldByOwner = `{"spec": {"disruption": {"budgets": [{"nodes": "0"}]}}}`
	notHeld     = `{"spec": {"disruption": {"budgets": [{"nodes": "1"}]}}}`
)

func TestTheKarpenterProviderConforms(t *testing.T) {
	w := newWorld(rig.NewOld(t), 3)
	p := conformance.Platform{Rig: w.Rig, ControlPlane: &conformance.Meter{}, Workers: &w.removals, MaxUnavailable: 1, Leftovers: w.leftovers, Holds: true, Replaces: true}
	w.OnControlPlane(func(ctx context.Context, call sandbox.Call) error {
		assert.NotEqual(t, ownBudgets, w.budgets(), "the hold comes first")
		if err := p.ControlPlane.Work(ctx, "the control plane"); err != nil {
			return err
		}
		return w.DefaultControlPlane(ctx, call)
	})
	w.start("")
	conformance.Run(t, p)
	assert.Len(t, w.running(), 3)
	assert.GreaterOrEqual(t, w.Record().LowestReady["default/web"], 2)
}

func TestTheKarpenterProviderDoesEveryJobThatItsNodeClassAllows(t *testing.T) {
	w := newWorld(rig.NewOlder(t), 2)
	w.start("")
	first := "ami-" + sandbox.OlderVersion + "_0"
	conformance.RunJobs(t, conformance.Behind{
		Rig: w.Rig, Provider: "karpenter", Workers: &w.removals, Refuses: []upgrade.Kind{upgrade.KindRollback},
		Leftovers: func() []string {
			return slices.DeleteFunc(w.leftovers(), func(left string) bool { return left == "the budgets [map[nodes:0]]" }) // its owner's
		},
		Publish: func() {
			w.edit(pools, heldByOwner)
			w.with(func() { w.release++ })
			w.Await("the drift", func() bool { return rig.Decode[upgrade.Plan](w.Refit("patch", "-o", "json")).NodesToUpdate() == 2 })
		},
	})

	id := w.List()[len(w.List())-1].UpgradeID
	assert.Contains(t, w.Refit("rollback", "--id", id).Exits(3), "does not launch "+first)
	w.edit(classes, fmt.Sprintf(`{"spec": {"amiSelectorTerms": [{"id": %q}]}}`, first))
	w.Await("the class to resolve", func() bool { return w.Refit("rollback", "--id", id).ExitCode() == 0 })
	w.Refit("rollback", "--id", id, "--yes").Exits(0)
	assert.Equal(t, []string{sandbox.OlderVersion, sandbox.OlderVersion}, w.WorkerVersions())
	assert.Contains(t, w.Refit("patch").Exits(3), "cannot patch while the node class main is pinned")
	assert.Contains(t, w.Upgrade().Exits(3), "is pinned to images of the old version")
	assert.Equal(t, "[map[nodes:0]]", w.budgets(), "its owner's hold stays")
}

func TestABadImageCostsOneSuccessorUnderRefitAndEveryNodeUnderKarpenterAlone(t *testing.T) {
	w := newWorld(rig.NewOld(t), 3)
	good := w.running()
	w.with(func() { w.booting = func(node *sandbox.Node) { node.ServicesDead = true } })
	w.start("validationTimeout: 10s")

	output := w.Upgrade().Exits(1)
	assert.Contains(t, output, "the Service default/kubernetes to answer")
	assert.Contains(t, output, "the NodePool main keeps the disruption budget")
	assert.Len(t, w.removals.Begun(), 1)
	assert.Equal(t, good, w.running())
	assert.Equal(t, 3, w.Record().LowestReady["default/web"])

	w.edit(pools, notHeld)
	w.Await("Karpenter to replace every good node", func() bool {
		return !slices.ContainsFunc(w.running(), func(name string) bool { return slices.Contains(good, name) })
	})
	t.Logf("under refit it cost 1 successor and no good node; under Karpenter alone, %d good nodes of %d", len(w.removals.Begun())-1, len(good))
}

func TestANodeThatKarpenterIsTerminatingIsNotUpdatedInPlaceByTheProviderBesideIt(t *testing.T) {
	w := newWorld(rig.NewOld(t), 2)
	w.start("")
	w.Must(w.Create(t.Context(), sandbox.BudgetMaxUnavailable("web", "0"))) // which keeps the Node there
	claim := w.list(claims)[0]
	node, _, _ := unstructured.NestedString(claim.Object, "status", "nodeName")
	w.Must(w.dynamic.Resource(claims).Delete(t.Context(), claim.GetName(), metav1.DeleteOptions{}))

	plan := w.Refit("plan", "--to", sandbox.NewVersion, "-o", "json")
	assert.Equal(t, 1, rig.Decode[upgrade.Plan](plan).NodesToUpdate())
	assert.Regexp(t, `(?s)being terminated.*`+node, plan.Output())
}

func TestThePlanFindsWhatWouldGoWrongALostHoldStopsTheRunAndInterruptionsDoNot(t *testing.T) {
	w := newWorld(rig.NewOld(t), 3)
	w.start("stabilityPeriod: 1h")
	controller := sandbox.Deployment("karpenter", 1)
	controller.Labels = map[string]string{"app.kubernetes.io/name": "karpenter", "app.kubernetes.io/version": "1.5.0"}
	controller.Spec.Template.Labels["app.kubernetes.io/name"] = "karpenter"
	w.Run(controller)
	w.edit(pools, `{"spec": {"limits": {"cpu": "24"}}}`)
	plan := w.Upgrade().Exits(3)
	for _, says := range []string{"Kubernetes 1.34 needs at least 1.6", "Karpenter runs on a node that it manages", "limit of cpu leaves no room"} {
		assert.Contains(t, plan, says)
	}
	w.edit(pools, `{"spec": {"limits": null}}`)
	w.Must(w.Client.AppsV1().Deployments(controller.Namespace).Delete(t.Context(), controller.Name, metav1.DeleteOptions{}))
	w.Await("its pod to go", func() bool { return w.Refit("plan", "--to", sandbox.NewVersion).ExitCode() == 0 })

	first := w.running()[0]
	w.Refit("upgrade", "--to", sandbox.OldVersion, "--node", first, "--force", "--stability-period", "0s", "--yes").Exits(0)
	require.Equal(t, []string{first}, w.removals.Begun())
	assert.Empty(t, w.leftovers())

	w.OnControlPlane(func(context.Context, sandbox.Call) error { return errors.New("it goes on by itself") })
	assert.Contains(t, w.Upgrade().Exits(1), "the NodePool main keeps the disruption budget")
	w.Refit("cleanup").Exits(0)
	assert.NotEqual(t, ownBudgets, w.budgets(), "the control plane may yet move")

	w.OnControlPlane(func(ctx context.Context, call sandbox.Call) error {
		w.edit(pools, `{"spec": {"disruption": {"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]}}}`)
		return w.DefaultControlPlane(ctx, call)
	})
	assert.Contains(t, w.Upgrade().Exits(1), "has taken the hold off the NodePool main")
	require.Len(t, w.removals.Begun(), 1)
	w.edit(pools, `{"spec": {"disruption": {"budgets": [{"nodes": "1"}, {"nodes": "0"}]}}}`)

	// Karpenter answers an interruption by deleting the NodeClaim.
	old, run := w.running(), w.Upgrade()
	interrupt := func(which func(node string) bool) {
		for _, claim := range w.list(claims) {
			if status, _ := claim.Object["status"].(map[string]any); status["nodeName"] != nil && claim.GetDeletionTimestamp() == nil && which(status["nodeName"].(string)) {
				w.Must(w.dynamic.Resource(claims).Delete(t.Context(), claim.GetName(), metav1.DeleteOptions{}))
				return
			}
		}
		t.Fatal("there is no such node")
	}
	w.AwaitOutput(run, "stability period")
	interrupt(func(node string) bool { return !slices.Contains(old, node) })
	w.Await("the successor to go", func() bool { return slices.Equal(old, w.running()) })
	w.Refit("set", "--stability-period", "4s").Exits(0)
	w.AwaitOutput(run, "upgraded (1 done")
	interrupt(func(node string) bool { return slices.Contains(old, node) })
	run.Exits(0)
	assert.Empty(t, w.Outdated())
	assert.Empty(t, w.leftovers())
	w.LeftNothing()
}
