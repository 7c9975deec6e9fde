package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestANodeThatCannotDrainGoesLastIsTriedAgainAndThenFailsTheRunUntouched(t *testing.T) {
	r := rig.New(t, 2)
	web := sandbox.Singleton("web")
	sandbox.PreferNode(&web.Spec.Template.Spec, "w1")
	r.Run(web, sandbox.BudgetMinAvailable("web", "1"))
	r.Start(rig.Config{})

	output := r.Upgrade("--skip-check", "pdb-impossible", "--drain-timeout", "1s").Exits(1)
	assert.Contains(t, output, "w1: given back, to be tried again after the others")
	assert.Regexp(t, `node w1 failed: drain: gave up after 1s of waiting for pod default/web-\S+: The disruption budget web needs 1`, output)
	record := r.Record()
	assert.Equal(t, []string{"w2", "w1", "w1"}, record.Cordoned)
	assert.Equal(t, []string{"w2"}, record.UpdatedNodes())
	assert.Equal(t, 1, record.LowestReady["default/web"])
	r.KeptPromises(1)
}

func TestAHandoffIsUndoneByACancelAndLeavesNoGapWhenItIsRunAgain(t *testing.T) {
	r := rig.New(t, 2)
	web := sandbox.Deployment("web", 1)
	sandbox.PreferNode(&web.Spec.Template.Spec, "w1")
	r.Run(web, sandbox.BudgetMinAvailable("web", "1"))
	r.Must(r.Kubelet("w2").KeepPodsUnready(t.Context(), "web"))
	r.Start(rig.Config{})

	run := r.Upgrade()
	r.AwaitOutput(run, "w1: waiting for the replacement of pod default/web-")
	assert.Contains(t, r.Node("w1").Labels, corev1.LabelNodeExcludeBalancers)
	assert.Zero(t, r.Record().PodsRemoved["default/web"], "the node leaves its load balancers before any pod goes")
	r.Refit("cancel").Exits(0)
	run.Exits(4)
	r.LeftNothing()
	r.Await("the spare copy to go", func() bool { return r.Record().PodsRemoved["default/web"] == 1 })

	r.Kubelet("w2").ReleasePods()
	r.Upgrade().Exits(0)
	assert.Empty(t, r.Outdated())
	assert.Equal(t, 1, r.Record().LowestReady["default/web"])
	r.KeptPromises(1)
}
