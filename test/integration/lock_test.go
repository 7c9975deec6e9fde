//go:build integration

package integration

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

func TestASecondTemporalGetsTheClusterOnlyByForce(t *testing.T) {
	r := rig.New(t, 3)
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{})
	other := r.NewWorker(rig.Config{})
	upgrade := []string{"upgrade", "--to", sandbox.NewVersion, "--yes"}

	run := r.Upgrade()
	hold.Await(1)
	marks := r.Leftovers(t.Context())
	assert.Contains(t, other.Refit(upgrade...).Exits(3), "this Temporal does not know")
	assert.Contains(t, other.Refit("cleanup").Exits(3), "refit cleanup --force")
	assert.Equal(t, marks, r.Leftovers(t.Context()), "the loser disturbs nothing")

	assert.Contains(t, other.Refit("cleanup", "--force").Exits(0), "w2 is marked as broken")
	r.IsBroken("w2", "its update began")
	r.LeftNothing("w2")
	marks = r.Leftovers(t.Context())
	hold.Release()
	assert.Contains(t, run.Exits(1), "lock")
	assert.Equal(t, marks, r.Leftovers(t.Context()), "a run that has lost its lock touches nothing more")

	other.Refit(upgrade...).Exits(0)
	assert.Equal(t, []string{"w1", "w2", "w2", "w3"}, r.Record().UpdatedNodes())
	r.KeptPromises(1)
}

func TestANewRunTakesOverFromATerminatedOne(t *testing.T) {
	r := rig.New(t, 3)
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{})
	first := r.Upgrade()
	hold.Await(1)
	r.Worker.Temporal("workflow", "terminate", "-w", "refit/prod").Exits(0)
	first.Exits(1)

	second := r.Upgrade()
	r.AwaitOutput(second, "to finish with w2")
	hold.Release()
	second.Exits(0)
	assert.Equal(t, []string{"w1", "w2", "w3"}, r.Record().UpdatedNodes())
	r.KeptPromises(1)
}

func TestANewRunWaitsForATerminatedOnesNodeThatHasNoMarkYet(t *testing.T) {
	r, dir := rig.New(t, 1), t.TempDir()
	const hook = `cd "$0"; touch begun; timeout 120 sh -c 'until [ -e released ]; do sleep 0.1; done'`
	r.Start(rig.Config{Cluster: fmt.Sprintf(`provider: {command: {run: [%q, update, %q], reboots: false}}, hooks: {beforeNode: [{run: [sh, -c, %q, %q]}]}`,
		sandboxtest.MachineProgram(t), r.ControlURL(), hook, dir)})
	first := r.Upgrade()
	r.Await("the hook", func() bool {
		_, err := os.Stat(dir + "/begun")
		return err == nil
	})
	r.Worker.Temporal("workflow", "terminate", "-w", "refit/prod").Exits(0)
	first.Exits(1)

	second := r.Upgrade()
	r.AwaitOutput(second, "to finish with w1")
	r.Must(os.WriteFile(dir+"/released", nil, 0o600))
	second.Exits(0)
	r.KeptPromises(1)
}

func TestARedirectedKubeconfigHoldsTheRunAndSparesTheOtherCluster(t *testing.T) {
	r := rig.New(t, 2)
	bystander := &rig.Rig{T: t, Cluster: sandboxtest.Borrow(t)}
	bystander.AddNodes(rig.Workers("w", "", 2)...)
	r.Must(bystander.Observe(t.Context()))
	kubeconfig := t.TempDir() + "/kubeconfig"
	point := func(at *rig.Rig) {
		r.Must(os.Symlink(at.Kubeconfig, kubeconfig+".new"))
		r.Must(os.Rename(kubeconfig+".new", kubeconfig))
	}
	point(r)
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Kubeconfig: kubeconfig})

	run := r.Upgrade()
	hold.Await(1)
	point(bystander)
	hold.Release()
	r.AwaitOutput(run, "the kubeconfig now leads to a different cluster")
	point(r)

	run.Exits(0)
	assert.Empty(t, r.Outdated())
	r.KeptPromises(1)
	assert.Empty(t, bystander.Record().Cordoned)
	bystander.LeftNothing()
}
