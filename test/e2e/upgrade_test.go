package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestUpgradesTheControlPlaneAndThenTheWorkersWithinTheBudget(t *testing.T) {
	r := rig.NewOld(t)
	r.AddNodes(rig.ControlPlane(3)...)
	r.AddNodes(rig.Workers("w", "general", 6)...)
	r.Run(sandbox.Deployment("web", 8), sandbox.BudgetMaxUnavailable("web", "25%"), sandbox.DaemonSet("agent"))
	hold := r.HoldUpdates(4) // the control plane and the canary
	r.Start(rig.Config{Command: "reboots: true"})

	plan := r.Refit("upgrade", "--to", "1.34.3").Exits(0)
	assert.Contains(t, plan, "from v1.33.4 to v1.34.3")
	assert.Empty(t, r.Record().Cordoned, "without --yes nothing is touched")

	run := r.Upgrade("--max-unavailable", "50%")
	hold.Await(3)
	hold.Release()
	assert.Contains(t, run.Exits(0), "9 nodes upgraded")

	record := r.Record()
	r.KeptPromises(3)
	assert.Equal(t, 3, record.PeakWorkersDown)
	assert.Equal(t, []string{"cp1", "cp2", "cp3", "w1"}, record.UpdatedNodes()[:4])
	assert.Len(t, record.Updates, 9)
	assert.GreaterOrEqual(t, record.LowestReady["default/web"], 6)
	assert.Empty(t, r.Outdated())
	assert.Equal(t, sandbox.NewVersion, r.Version())

	w1 := r.Node("w1")
	assert.Equal(t, sandbox.Call{
		Cluster: "prod", Node: "w1", NodeIP: w1.Status.Addresses[0].Address, ProviderID: w1.Spec.ProviderID,
		Pool: "general", Role: "worker", Version: "v1.34.3", UpgradeID: r.Status().UpgradeID, Attempt: 1,
	}, record.Updates[3].Call)
	assert.Equal(t, "control-plane", record.Updates[0].Role)

	assert.Contains(t, r.Upgrade().Exits(0), "nothing to do")
	assert.Len(t, r.Record().Cordoned, 9, "a second run touches nothing")
	r.LeftNothing()
}

func TestASecondCommandUpgradesTheControlPlaneAsAWhole(t *testing.T) {
	r := rig.NewOld(t)
	r.AddNodes(rig.Workers("w", "", 2)...)
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error {
		assert.Equal(t, sandbox.NewVersion, r.Version(), "the API server goes before any kubelet")
		return r.DefaultUpdate(ctx, call)
	})

	r.Start(rig.Config{})
	assert.Contains(t, r.Upgrade().Exits(3), "version-skew", "with nothing to move the API server, no kubelet may pass it")

	r.Start(rig.Config{ControlPlane: true})
	r.Upgrade().Exits(0)
	r.Upgrade().Exits(0)
	require.Len(t, r.Record().ControlPlaneCalls, 1)
	assert.Equal(t, "v1.34.3", r.Record().ControlPlaneCalls[0].Version)
	assert.Empty(t, r.Outdated())
	r.KeptPromises(1)
}

func TestAThirdCommandSaysWhichNodesNeedWork(t *testing.T) {
	r := rig.New(t, 0)
	for _, node := range rig.Workers("w", "", 3) {
		node.Version = sandbox.NewVersion
		r.AddNodes(node)
	}
	oldKernel := r.Node("w2").Status.NodeInfo.BootID
	r.OnNeedsUpdate(func(_ context.Context, call sandbox.Call) (bool, error) {
		return call.Node == "w2" && r.Node("w2").Status.NodeInfo.BootID == oldKernel, nil
	})
	r.Start(rig.Config{NeedsUpdate: true})

	r.Upgrade().Exits(0)
	assert.Equal(t, []string{"w2"}, r.Record().Cordoned)

	r.OnNeedsUpdate(func(_ context.Context, call sandbox.Call) (bool, error) { return call.Node == "w3", nil })
	assert.Contains(t, r.Upgrade("--ready-timeout", "3s").Exits(1), "needs no more work")
	assert.Equal(t, []string{"w2", "w3"}, r.Record().UpdatedNodes(), "a provider that never converges is not called in a loop")
	r.KeptPromises(1, "w3")
}

func TestAFailingCommandBreaksOneNodeAndTheNextRunTakesItFirst(t *testing.T) {
	r := rig.New(t, 4)
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error {
		if err := r.DefaultUpdate(ctx, call); err != nil || call.Node != "w3" {
			return err
		}
		var output strings.Builder
		for line := range 50 {
			fmt.Fprintf(&output, "step %d of the install\n", line)
		}
		return errors.New(output.String() + "no space left on device")
	})
	r.Start(rig.Config{})

	output := r.Upgrade().Exits(1)
	assert.Contains(t, output, "no space left on device")
	assert.NotContains(t, output, "step 0 of")
	assert.Contains(t, r.Worker.Output(), "step 0 of")
	assert.Equal(t, []string{"w1", "w2", "w3"}, r.Record().UpdatedNodes(), "a failure is not retried, and stops the run")
	r.IsBroken("w3", "exit status 1")
	r.KeptPromises(1, "w3")
	status := r.Status()
	assert.Equal(t, upgrade.Failed, status.Outcome)
	require.Len(t, status.Broken, 1)
	r.Refit("watch").Exits(1)

	r.OnUpdate(r.DefaultUpdate)
	r.Upgrade().Exits(0)
	assert.Equal(t, []string{"w3", "w4"}, r.Record().UpdatedNodes()[3:], "the broken node goes first, although it reports the target")
	r.KeptPromises(1)
}

func TestAnUpgradeSurvivesKillingTheWorker(t *testing.T) {
	r := rig.New(t, 5)
	r.Run(sandbox.Deployment("web", 4), sandbox.BudgetMinAvailable("web", "2"))
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})

	run := r.Upgrade()
	hold.Await(2)
	r.Worker.Kill()
	hold.Release() // the commands outlive the worker
	r.Worker.Restart()

	run.Exits(0)
	assert.ElementsMatch(t, []string{"w1", "w2", "w3", "w4", "w5"}, r.Record().UpdatedNodes(), "no machine is updated twice")
	assert.Equal(t, 2, r.Record().PeakWorkersDown)
	r.KeptPromises(2)
}
