//go:build integration

package scale

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestTwoWorkersShareFiveUpgradesAndOneFinishesThemAlone(t *testing.T) {
	fleet := rig.NewFleet(t, 5, 3)
	var holds []*rig.Hold
	for _, r := range fleet {
		r.Run(sandbox.Deployment("web", 3), sandbox.BudgetMaxUnavailable("web", "1"))
		holds = append(holds, r.HoldUpdates(1))
	}
	config, env := fleet.Configure(rig.Config{}), fleet[0].ExternalTemporal()
	workers := []*rig.Worker{fleet[0].WorkerWith(env, "--config", config), fleet[0].WorkerWith(env, "--config", config)}
	temporal := workers[0].Dial()
	// A worker's identity begins with its process id.
	workerOf := func(identity string) int {
		i := slices.IndexFunc(workers, func(w *rig.Worker) bool { return strings.HasPrefix(identity, fmt.Sprint(w.PID(), "@")) })
		require.NotEqual(t, -1, i, "the identity %q", identity)
		return i
	}

	var runs []*rig.Command
	for i := range fleet {
		runs = append(runs, workers[0].Refit("upgrade", fleet.Name(i), "--to", sandbox.NewVersion, "--yes"))
	}
	var activities, commands [2]int
	for i, hold := range holds {
		held, workflowID := hold.Await(1)[0], upgrade.WorkflowIDPrefix+fleet.Name(i)
		for _, event := range historyOf(t, temporal, workflowID, "") {
			if started := event.GetActivityTaskStartedEventAttributes(); started != nil {
				activities[workerOf(started.GetIdentity())]++
			}
		}
		node, err := temporal.DescribeWorkflowExecution(t.Context(), upgrade.NodeWorkflowID(workflowID, held), "")
		require.NoError(t, err)
		commands[workerOf(node.GetPendingActivities()[0].GetLastWorkerIdentity())]++
	}
	t.Logf("the workers have run %v activities, and are running %v commands", activities, commands)
	assert.NotContains(t, activities, 0, "both workers did work")

	workers[slices.Index(commands[:], slices.Max(commands[:]))].Kill()
	for _, hold := range holds {
		hold.Release()
	}
	for i, r := range fleet {
		runs[i].Exits(0)
		assert.Empty(t, r.Outdated())
		assert.ElementsMatch(t, []string{"w1", "w2", "w3"}, r.Record().UpdatedNodes(), "each node once")
		assert.GreaterOrEqual(t, r.Record().LowestReady["default/web"], 2)
		r.KeptPromises(1)
	}
}
