package terminal_test

import (
	"io"
	"testing"

	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

var findings = []upgrade.Finding{
	{
		Check: upgrade.CheckBudgetImpossible, Severity: upgrade.Blocker, Message: "Some budgets never allow an eviction.",
		Objects: []string{"poddisruptionbudget/db/main", "poddisruptionbudget/db/queue"}, MoreObjects: 3, Advice: "Add a replica.",
	},
	{
		Check: upgrade.CheckUndrainable, Severity: upgrade.Blocker, Message: "A pod has no controller.",
		Objects: []string{"pod/ci/debug"}, Advice: "Delete it.", WaivedBy: "--skip-check",
	},
	{Check: upgrade.CheckCapacity, Severity: upgrade.Warning, Message: "Room is tight.", Advice: "Add a node."},
}

func TestAPlanShowsTheWorkEveryFindingAndOneVerdict(t *testing.T) {
	pools := []upgrade.PoolPlan{
		{Name: "default", Role: upgrade.ControlPlane, Nodes: 3, NeedUpdate: 3, MaxUnavailable: 1, Versions: []upgrade.Version{from}},
		{Name: "web", Role: upgrade.Worker, Nodes: 20, NeedUpdate: 18, MaxUnavailable: 2, Versions: []upgrade.Version{from, to}},
	}
	upToDate := []upgrade.PoolPlan{{Name: "web", Role: upgrade.Worker, Nodes: 1, MaxUnavailable: 1, Versions: []upgrade.Version{to}}}
	unreachable := upgrade.Finding{Check: upgrade.CheckReachable, Severity: upgrade.Blocker, Message: "No answer.", Advice: "Check the kubeconfig."}

	for name, plan := range map[string]upgrade.Plan{
		"ready":       {From: from, ControlPlane: true, MaxUnavailable: 2, Pools: pools, Findings: findings[1:], Irreversible: "the control plane cannot go back to 1.33"},
		"refused":     {From: from, MaxUnavailable: 2, Pools: pools, Findings: findings},
		"no-provider": {From: from, MaxUnavailable: 2, Pools: pools, Findings: []upgrade.Finding{upgrade.CheckProvider.Warn("Nothing would update them.", "Add a provider.")}},
		"surge":       {From: from, MaxSurge: 1, Pools: pools},
		"up-to-date":  {From: to, MaxUnavailable: 1, Pools: upToDate},
		"unreachable": {Findings: []upgrade.Finding{unreachable}},
	} {
		plan.Cluster, plan.To = "prod", to
		writes(t, "plan-"+name, func(w io.Writer) { terminal.Plan(w, plan) })
	}
}
