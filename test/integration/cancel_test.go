//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestACancelAtAnyStepLeavesNothingBehind(t *testing.T) {
	r := rig.New(t, 2)
	proxy := r.NewProxy()
	r.Start(rig.Config{Proxy: proxy})

	for i, step := range stepsOf(r) {
		t.Log("cancelling at", step.name)
		for _, node := range []string{"w1", "w2"} {
			r.Must(r.Kubelet(node).SetVersion(t.Context(), sandbox.OldVersion))
		}
		runOn(r, "w1", fmt.Sprint("web", i), 1)
		r.Must(r.Observe(t.Context()))

		trap := proxy.Hold(step.match)
		startDirectly(r)
		trap.Await("the step " + step.name)
		r.Refit("cancel", rig.Name).Exits(0)
		watch := r.Refit("watch", rig.Name)

		// A step that a cancel stops never gets its answer.
		exit, outdated := 4, []string{"w2"}
		switch step.stage {
		case untouched:
			outdated = []string{"w1", "w2"}
		case committed:
			r.AwaitOutput(watch, "waits and drains stop")
			trap.Release()
		case inService:
		case lastLook:
			outdated = nil
		case concluding:
			exit, outdated = 0, nil
			trap.Release()
		}
		watch.Exits(exit)
		assert.Equal(t, outdated, r.Outdated(), step.name)
		r.KeptPromises(1)
	}
}

func TestACancelSeesTheControlPlaneCommandThroughAndStartsNoNode(t *testing.T) {
	r := rig.New(t, 1)
	r.AddNodes(rig.ControlPlane(1)...)
	commands := interrupt(r)
	r.OnControlPlane(commands.hook(r.DefaultControlPlane))
	r.Start(rig.Config{ControlPlane: true})

	run := r.Upgrade()
	commands.await()
	r.Refit("cancel").Exits(0)
	r.AwaitOutput(run, "waits and drains stop")
	commands.verdict <- true
	assert.Contains(t, run.Exits(4), "the control plane is on v1.34.3")
	assert.Empty(t, r.Record().Cordoned)
	r.LeftNothing()
}

func TestACancelThatComesWhileStepsAreTakenAtOnceSparesTheMachine(t *testing.T) {
	r := rig.New(t, 1)
	proxy := r.NewProxy()
	r.Start(rig.Config{Proxy: proxy})
	trap := proxy.Hold(func(request rig.Request) bool { return strings.Contains(request.Body, `"unschedulable":true`) })
	run := r.Upgrade()
	trap.Await("the cordon")
	heldAt, temporal := time.Now(), r.Worker.Dial()
	r.Must(temporal.CancelWorkflow(t.Context(), "refit/prod", ""))
	r.Await("the cancel to reach the node, and the cordon to have been slow", func() bool {
		node, err := temporal.DescribeWorkflowExecution(t.Context(), "refit/prod/node/w1", "")
		return err == nil && node.GetWorkflowExtendedInfo().GetCancelRequested() && time.Since(heldAt) > time.Second
	})
	trap.Release()
	run.Exits(4)
	assert.Empty(t, r.Record().UpdatedNodes())
	r.LeftNothing()
}
