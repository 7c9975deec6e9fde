//go:build integration

package integration

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestNeitherAStuckRolloutNorARetryNorASkipPassesForARecoveredWorkload(t *testing.T) {
	r := rig.New(t, 3)
	ctx := t.Context()
	r.Run(rollingOn("w1", "web", 1))
	neverReady := `{"spec": {"template": {"metadata": {"annotations": {"` + sandbox.NeverReady + `": "true"}}}}}`
	_, err := r.Client.AppsV1().Deployments("default").Patch(ctx, "web", types.MergePatchType, []byte(neverReady), metav1.PatchOptions{})
	r.Must(err)
	r.Await("the rollout's pod", func() bool {
		pods, err := r.Client.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
		return err == nil && len(pods.Items) == 2
	})
	release := unreadyOnceMoved(r)
	r.Start(rig.Config{Policy: "maxUnavailable: 2, onFailure: pause, drain: {handoff: false}"})

	run := r.Upgrade("--validation-timeout", "20s")
	r.AwaitOutput(run, "w1: failed: wait for workloads")
	r.Refit("resume").Exits(0)
	r.Await("the retry to wait for the same workload", func() bool {
		return len(r.Record().Updates) == 2 && strings.Contains(r.Worker.PendingWait("UpgradeNode"), "deployment/default/web to recover")
	})
	r.Refit("skip", "w1").Exits(0)
	r.AwaitOutput(run, "w2: started (canary")
	release()
	assert.Contains(t, run.Exits(5), "w1 was left alone: skipped by the operator")
}

func TestANodeThatItsUpdateDestroyedIsNotForgottenAtAResume(t *testing.T) {
	r := rig.New(t, 1)
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error { return r.RemoveNode(ctx, call.Node) })
	r.Start(rig.Config{Policy: "onFailure: pause"})

	run := r.Upgrade("--ready-timeout", "1s")
	r.AwaitOutput(run, "paused")
	r.Refit("resume").Exits(0)
	assert.Contains(t, run.Exits(5), "w1 was left alone: it failed, and has left the cluster")
}

func TestAControlPlaneMemberThatFailsLateStillStopsTheRun(t *testing.T) {
	r := rig.New(t, 1)
	r.AddNodes(rig.ControlPlane(3)...)
	slow := sandbox.Pod("slow", "cp1")
	slow.Annotations[sandbox.StopDelay] = "1h"
	r.Run(slow)
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error {
		if call.Node == "cp2" {
			return r.RemoveNode(ctx, "cp3")
		}
		return nil
	})
	r.Start(rig.Config{})

	run := r.Upgrade("--drain-force", "--ready-timeout", "20s")
	r.AwaitOutput(run, "cp1: waiting for pod default/slow")
	r.Must(r.Kubelet("cp2").KeepPodsUnready(t.Context(), "etcd"))
	r.Must(r.Client.CoreV1().Pods("default").Delete(t.Context(), "slow", *metav1.NewDeleteOptions(0)))
	r.AwaitOutput(run, "cp1: waiting for the control plane to be healthy")
	assert.Empty(t, r.Record().Updates, "another member failed during its drain")
	r.Kubelet("cp2").ReleasePods()

	assert.Contains(t, run.Exits(1), "cp3 has left it")
	assert.Equal(t, []string{"cp1", "cp2"}, r.Record().UpdatedNodes(), "no worker starts on two members of three")
}

func TestACommandThatFailsWhileTheWorkerIsOutOfTouchStillFailsItsNode(t *testing.T) {
	r := rig.New(t, 1)
	updated, fail := make(chan struct{}, 2), make(chan struct{})
	r.AfterUpdate(func(context.Context, sandbox.Call) error {
		updated <- struct{}{}
		<-fail
		return errors.New("the last step failed")
	})
	r.Start(rig.Config{Env: r.ExternalTemporal()})

	run := r.Upgrade()
	r.Await("the kubelet's update", func() bool { return len(updated) > 0 })
	r.Must(r.Worker.Signal(syscall.SIGSTOP))
	r.Await("Temporal to give up on it", func() bool {
		return strings.Contains(r.Worker.Temporal("workflow", "show", "-w", "refit/prod/node/w1").Exits(0), "ActivityTaskTimedOut")
	})
	r.Must(r.Worker.Signal(syscall.SIGCONT))
	r.Await("the wait for the command", func() bool { return r.Worker.PendingWait("UpgradeNode") == "the machine's update to finish" })
	close(fail)

	assert.Contains(t, run.Exits(1), "the last step failed")
	assert.Len(t, r.Record().Updates, 1)
}
