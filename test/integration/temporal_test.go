//go:build integration

package integration

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/rig"
)

func TestTheTemporalCLIStartsAndSteersAnUpgrade(t *testing.T) {
	r := rig.New(t, 3)
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{})
	temporal := func(verb string, args ...string) string {
		return r.Worker.Temporal(append([]string{"workflow", verb, "-w", "refit/prod"}, args...)...).Exits(0)
	}

	misspelt := r.Worker.Temporal("workflow", "execute", "-w", "refit/prod", "--type", "UpgradeCluster", "--task-queue", "refit",
		"--input", `{"cluster": "prod", "version": "1.34.3", "filter": {"node": ["w1"]}}`)
	assert.Contains(t, misspelt.Exits(1), `unknown field "node"`)
	assert.Empty(t, r.Record().Cordoned)

	temporal("start", "--type", "UpgradeCluster", "--task-queue", "refit", "--input", `{"cluster": "prod", "version": "1.34.3"}`)
	hold.Await(1)
	temporal("signal", "--name", "pause", "--input", `"lunch"`, "--identity", "ops")
	assert.Contains(t, temporal("query", "--type", "status"), `"paused":true`)
	temporal("signal", "--name", "resume", "--input", `{"any": "payload"}`)
	assert.Contains(t, temporal("query", "--type", "status"), `"paused":false`)

	temporal("cancel")
	r.Await("the cancel to be seen", func() bool { return r.Status().Cancelling })
	hold.Release()
	r.Refit("watch").Exits(4)
	assert.Equal(t, []string{"w2", "w3"}, r.Outdated())
	r.KeptPromises(1)

	orders := r.Report().Orders
	require.Len(t, orders, 4)
	assert.Equal(t, upgrade.Origin{By: "ops", Reason: "lunch"}, orders[1].Origin, "Temporal's word for who it was")
	assert.Equal(t, "cancel", orders[3].Action)
	assert.Len(t, r.List(), 2, "a request that could not be read is listed too")
}

func TestOnAnExternalTemporal(t *testing.T) {
	r := rig.New(t, 3)
	ports, err := daemon.FreePorts(t.Context(), 1)
	require.NoError(t, err)
	nowhere := append(rig.Environment(t.TempDir()), fmt.Sprint("TEMPORAL_ADDRESS=127.0.0.1:", ports[0]))
	noTemporal := rig.Exec(t, nowhere, rig.Program("refit"), "status")
	env := r.ExternalTemporal()
	assert.Contains(t, rig.Exec(t, env, rig.Program("refit"), "plan", "--to", "1.34.3").Exits(1), "no worker answers")
	assert.Contains(t, noTemporal.Exits(1), "run `refit-worker`")

	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Env: env})
	run := r.Upgrade()
	hold.Await(1)
	r.Refit("pause").Exits(0)
	hold.Release()
	r.AwaitOutput(run, "w1: upgraded")

	r.Worker.Stop(syscall.SIGTERM)
	assert.Equal(t, upgrade.Unanswered, r.List()[0].State)
	for _, signal := range []string{"resume", "pause", "pause", "resume", "resume", "pause"} {
		r.Refit(signal, "prod").Exits(0)
	}
	r.Worker.Restart()
	assert.True(t, r.Status().Paused, "of signals that arrived while no worker ran, the last wins")
	assert.Equal(t, []string{"w1"}, r.Record().Cordoned)
	r.Refit("resume").Exits(0)
	run.Exits(0)

	r.Worker.Kill()
	assert.Contains(t, r.Refit("status").Exits(0), "completed", "a result needs no worker")
	r.Refit("watch", "prod").Exits(0)
	assert.Len(t, r.Report().Nodes, 3, "nor does a report")
	r.KeptPromises(1)
}
