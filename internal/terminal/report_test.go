package terminal_test

import (
	"io"
	"testing"
	"time"

	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestAReportReadsTheSameAsTextAndAsMarkdownAndOthersTextStaysText(t *testing.T) {
	at := func(minutes int) time.Time { return time.Date(2026, 1, 2, 9, minutes, 0, 0, time.UTC) }
	took := func(name string, count int, total time.Duration) upgrade.Timing {
		return upgrade.Timing{Name: name, Count: count, Total: upgrade.Duration(total)}
	}
	report := upgrade.Report{
		Status: upgrade.Status{
			Cluster: "prod", UpgradeID: "4f1c", Version: to, Phase: upgrade.PhaseFinished, Outcome: upgrade.Failed, StartedAt: at(0), EndedAt: at(30),
			Done: 1, Pending: 1, Failed: []upgrade.NodeNote{failure}, Broken: []upgrade.NodeNote{failure}, Reason: "node w3 failed", Next: "Fix the cause.",
			PhaseTimes: upgrade.Timings{took("lock", 1, time.Millisecond), took("pre-check", 1, 1240*time.Millisecond), took("nodes", 1, 20*time.Minute)},
			StepTimes:  upgrade.Timings{took("drain", 2, 3*time.Minute), took("update", 2, 7*time.Minute)},
		},
		Request: upgrade.Request{Cluster: "prod", Version: to, Force: true, Policy: upgrade.Overrides{CordonOnly: new(true)}, Origin: upgrade.Origin{By: "ops@bastion"}},
		Orders: []upgrade.Order{
			{Time: at(0), Action: "start", Origin: upgrade.Origin{By: "ops@bastion", Reason: "CHG-7"}},
			{Time: at(12), Action: "pause", Origin: upgrade.Origin{By: "ci", Reason: "a | b\n# <b>[c](http://d)</b>\x1b[2J"}},
			{Time: at(20), Action: "skip", Node: "w9"},
		},
		TimePaused: upgrade.Duration(8 * time.Minute),
		Waived:     findings[1:2],
		Stages:     []upgrade.StageTurn{{Name: "the control plane", Span: upgrade.Span{StartedAt: at(1), EndedAt: at(9)}}},
		Nodes: []upgrade.NodeTurn{
			{
				Name: "w1", Pool: "web", Role: upgrade.Worker, Span: upgrade.Span{StartedAt: at(10), EndedAt: at(16)}, Ending: upgrade.NodeUpgraded,
				Steps: upgrade.Timings{took("drain", 1, time.Minute), took("update", 1, 5*time.Minute)},
			},
			{Name: "w3", Pool: "web", Role: upgrade.Worker, Span: upgrade.Span{StartedAt: at(20), EndedAt: at(24)}, Ending: upgrade.NodeFailed, Notes: []string{failure.Reason}},
		},
	}
	writes(t, "report", func(w io.Writer) { terminal.Report(w, report, at(59)) })
	writes(t, "report-markdown", func(w io.Writer) { terminal.MarkdownReport(w, report, at(59)) })
}

func TestAListHasARowForEachUpgrade(t *testing.T) {
	ops := upgrade.Origin{By: "ops@bastion"}
	listings := []upgrade.Listing{
		{Cluster: "prod", UpgradeID: "4f1c", Version: to, State: upgrade.Paused, StartedAt: start, Done: 3, Total: 12, Origin: ops},
		{Cluster: "staging", UpgradeID: "77aa", State: "refused", StartedAt: start.Add(-time.Hour), EndedAt: start.Add(-59 * time.Minute), Origin: ops},
		{Cluster: "legacy", UpgradeID: "90be", As: "prod", State: "completed", StartedAt: start.AddDate(0, 0, -1), EndedAt: start.Add(-23 * time.Hour), Done: 9, Total: 9},
	}
	writes(t, "list", func(w io.Writer) { terminal.List(w, listings, now) })
}
