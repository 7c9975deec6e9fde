//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestSensitiveNodesGoLateAndRefitSurvivesDrainingItsOwnLast(t *testing.T) {
	r := rig.New(t, 4)
	self, training, render := singleOn("w1", "worker"), singleOn("w2", "training"), singleOn("w3", "render")
	self.Spec.Template.Labels["app.kubernetes.io/name"] = "refit-worker"
	self.Spec.Template.Annotations[sandbox.StopDelay] = "3s"
	training.Spec.Template.Annotations["karpenter.sh/do-not-disrupt"] = "true"
	render.Spec.Template.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
	r.Run(self, training, render)
	r.Start(rig.Config{})

	r.Upgrade("--detach").Exits(0)
	r.Await("the worker's pod to be evicted", func() bool { return r.Record().PodsRemoved["default/worker"] == 1 })
	r.Worker.Kill()
	r.Worker.Restart()
	r.Refit("watch").Exits(0)

	assert.Equal(t, []string{"w4", "w2", "w3", "w1"}, r.Record().UpdatedNodes())
	r.KeptPromises(1)
}

func TestWithNoBudgetTheNextDrainWaitsForDisplacedPods(t *testing.T) {
	r := rig.New(t, 3)
	r.Run(singleOn("w1", "web"))
	release := unreadyOnceMoved(r)
	r.Start(rig.Config{})

	run := r.Upgrade()
	r.AwaitOutput(run, "w1: waiting for deployment/default/web to recover (0 of 1 ready")
	assert.Equal(t, []string{"w1"}, r.Record().Cordoned)
	release()
	run.Exits(0)
	r.KeptPromises(1)
}

func TestARunStopsWhenAWebhookKeepsReplacementsFromBeingCreated(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(singleOn("w1", "web"), singleOn("w2", "other"))
	r.Run(sandbox.Webhook("down", "", "pods"))
	r.Start(rig.Config{})

	assert.Contains(t, r.Upgrade().Exits(3), "webhook down.example.com does not answer")
	assert.Empty(t, r.Record().Cordoned)

	output := r.Upgrade("--skip-check", "webhooks", "--validation-timeout", "2s").Exits(1)
	assert.Contains(t, output, "deployment/default/web to recover (0 of 1 ready; its controller has not created the missing pods)")
	assert.Equal(t, []string{"w1"}, r.Record().Cordoned)
	assert.Equal(t, 1, r.Record().LowestReady["default/other"])
	r.KeptPromises(1, "w1")
}
