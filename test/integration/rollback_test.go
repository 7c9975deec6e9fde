//go:build integration

package integration

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

// neverReadyWhenNew makes a kubelet that works only on an earlier version.
func neverReadyWhenNew(r *rig.Rig, node string) {
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error {
		return r.Kubelet(call.Node).SetReady(ctx, call.Node != node || call.Version != sandbox.NewVersion)
	})
}

func TestARollbackUndoesAnUpgradeWithItsRerunsAndTakesTheBrokenNodeFirst(t *testing.T) {
	r := rig.New(t, 2)
	r.AddNodes(sandbox.Node{Name: "w3", Version: "v1.33.1"}, sandbox.Node{Name: "w4"})
	r.Start(rig.Config{})
	r.Upgrade("--node", "w1").Exits(0)
	neverReadyWhenNew(r, "w3")
	assert.Contains(t, r.Upgrade("--ready-timeout", "5s").Exits(1), "`refit rollback prod`")
	r.AddNodes(sandbox.Node{Name: "w5", Version: sandbox.NewVersion})
	assert.Contains(t, r.Refit("rollback", "--id", "00000000-0000-4000-8000-000000000000").Exits(3), "no record of a change by upgrade")

	assert.Contains(t, r.Refit("rollback", "--yes").Exits(0), "nodes that joined after the upgrade")

	assert.Equal(t, []string{"w1", "w2", "w3", "w3", "w1", "w2"}, r.Record().UpdatedNodes())
	assert.Equal(t, []string{sandbox.OldVersion, sandbox.OldVersion, "v1.33.1", sandbox.OldVersion, sandbox.NewVersion}, r.WorkerVersions())
	assert.Equal(t, upgrade.KindRollback, r.List()[0].Kind)
	r.KeptPromises(1)
}

func TestANodeThatIsStillToComeCanBeSkippedInARollback(t *testing.T) {
	r := rig.New(t, 2)
	r.Start(rig.Config{})
	r.Upgrade().Exits(0)
	hold := r.HoldUpdates(0)
	run := r.Refit("rollback", "--yes")
	hold.Await(1)
	assert.Contains(t, r.Refit("skip", "w9").Exits(2), "w9")
	r.Refit("skip", "w2").Exits(0)
	hold.Release()
	run.Exits(5)
	assert.Equal(t, []string{sandbox.OldVersion, sandbox.NewVersion}, r.WorkerVersions())
}

func TestARollbackIsNotHeldByTheBudgetThatTheUpgradeBroke(t *testing.T) {
	r := rig.New(t, 2)
	r.Run(sandbox.Deployment("web", 2), sandbox.BudgetMaxUnavailable("web", "1"))
	r.Start(rig.Config{})
	r.Upgrade().Exits(0)
	for _, node := range []string{"w1", "w2"} {
		r.Must(r.Kubelet(node).KeepPodsUnready(t.Context(), "web"))
	}
	r.Await("the outage", func() bool { return r.ReadyPods("web") == 0 })
	r.AfterUpdate(func(_ context.Context, call sandbox.Call) error {
		r.Kubelet(call.Node).ReleasePods()
		return nil
	})

	r.Refit("rollback", "--yes").Exits(0)

	assert.Equal(t, []string{"w1", "w2"}, r.Outdated())
	r.Await("the recovery", func() bool { return r.ReadyPods("web") == 2 })
	r.KeptPromises(1)
}

func TestOnFailureRollbackPutsBackWhatTheRunUpdatedAcrossACrashAndStillFails(t *testing.T) {
	r := rig.New(t, 3)
	r.Start(rig.Config{Policy: "onFailure: rollback, readyTimeout: 8s"})
	neverReadyWhenNew(r, "w2")

	r.Upgrade("--detach").Exits(0)
	r.Await("the rollback", func() bool { return len(r.Record().Updates) > 2 })
	r.Worker.Kill()
	r.Worker.Restart()
	assert.Contains(t, r.Refit("watch").Exits(1), "refit rolled back w1, w2")

	assert.Equal(t, []string{"w1", "w2", "w2", "w1"}, r.Record().UpdatedNodes())
	assert.Equal(t, slices.Repeat([]string{sandbox.OldVersion}, 3), r.WorkerVersions())
	assert.Equal(t, []string{"w2", "w1"}, r.Status().RolledBack)
	assert.Len(t, r.List(), 1)
	r.KeptPromises(1)
}
