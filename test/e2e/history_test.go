package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestListAndReportSayWhoDidWhatAndHowEachNodeWent(t *testing.T) {
	r := rig.New(t, 3)
	r.Run(sandbox.Singleton("web")) // which is a finding to waive
	hold := r.HoldUpdates(0)
	r.Start(rig.Config{Alias: "staging"})
	assert.Equal(t, "[]\n", r.Refit("list", "-o", "json").Exits(0))
	r.Await("the shell to be offered the clusters", func() bool { // it does not wait long for a busy worker
		return strings.Contains(r.Refit("__complete", "report", "").Exits(0), "prod\nstaging\n")
	})

	run := r.Upgrade("--reason", "CHG-7", "--skip-check", "unprotected-workloads")
	hold.Await(1)
	r.Refit("pause", "prod", "--by", "oncall", "--reason", "INC-9 | <b>").Exits(0)
	r.AwaitOutput(run, "paused by oncall (INC-9 | <b>)")
	assert.Equal(t, upgrade.NodeInFlight, r.Report().Nodes[0].Ending)
	r.Await("the list to have it as paused", func() bool {
		listed := r.List()
		return len(listed) == 1 && listed[0].State == upgrade.Paused
	})
	r.Refit("skip", "prod", "w3", "--reason", "its disk").Exits(0)
	r.Refit("cancel", "prod", "--reason", "out of time").Exits(0)
	hold.Release()
	run.Exits(4)
	first := r.Status().UpgradeID

	r.OnUpdate(func(context.Context, sandbox.Call) error { return errors.New("the disk is full") })
	r.Upgrade().Exits(1)
	failed := r.Report().Nodes[0]
	assert.Equal(t, upgrade.NodeFailed, failed.Ending)
	assert.Contains(t, failed.Notes[len(failed.Notes)-1], "the disk is full")

	r.Await("the list to have both", func() bool { return len(r.List("prod")) == 2 })
	listed := r.List()
	assert.Equal(t, []upgrade.State{"failed", "cancelled"}, []upgrade.State{listed[0].State, listed[1].State})
	assert.Equal(t, []int{0, 2, 1, 3}, []int{listed[0].Done, listed[0].Total, listed[1].Done, listed[1].Total})
	assert.Equal(t, first, listed[1].UpgradeID)
	assert.Equal(t, "CHG-7", listed[1].Origin.Reason)
	assert.Empty(t, r.List("staging"))
	assert.Contains(t, r.Refit("list", "prdo").Exits(2), `no cluster "prdo"`)

	report := r.Report("--id", first)
	var orders []string
	for _, order := range report.Orders {
		orders = append(orders, order.Action+" "+order.Node+order.Clause())
	}
	assert.Equal(t, []string{"start  by tests (CHG-7)", "pause  by oncall (INC-9 | <b>)", "skip w3 by tests (its disk)", "cancel  by tests (out of time)"}, orders)
	assert.Positive(t, report.TimePaused)
	require.Len(t, report.Waived, 1)
	assert.Equal(t, upgrade.CheckUnprotected, report.Waived[0].Check)
	require.Len(t, report.Nodes, 1)
	assert.Equal(t, []string{report.Nodes[0].Name}, r.Record().UpdatedNodes()[:1])
	assert.Equal(t, upgrade.NodeUpgraded, report.Nodes[0].Ending)
	assert.Regexp(t, `upgraded +smoke baseline [\d.]+s, cordon [\d.]+s, drain [\d.]+s, update`, r.Refit("report", "prod", "--id", first).Exits(0))
	assert.Contains(t, r.Refit("report", "prod", "--id", first, "-o", "markdown").Exits(0), `| pause | oncall | INC-9 \| \<b\> |`)
}
