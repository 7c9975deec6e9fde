package terminal_test

import (
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

var failure = upgrade.NodeNote{Node: "w3", Reason: "update: up.sh: exit status 1; its output ends:\ndisk full"}

func TestARunningUpgradeShowsWhatItAndEachNodeWaitFor(t *testing.T) {
	draining := upgrade.Wait{WaitingFor: "pod db/main-0 to be evicted", Waited: upgrade.Duration(40 * time.Second)}
	nodes := []upgrade.NodeStatus{
		{Name: "w4", Pool: "web", Step: "drain", StartedAt: start.Add(9 * time.Minute), Wait: draining},
		{Name: "worker-10", Pool: "batch", StartedAt: start.Add(11 * time.Minute)}, // by a clock that is ahead
	}
	for name, status := range map[string]upgrade.Status{
		"running":    {InFlight: nodes},
		"paused":     {Paused: true, Wait: upgrade.Wait{WaitingFor: "`refit resume`"}, Failed: []upgrade.NodeNote{failure}},
		"cancelling": {Cancelling: true, InFlight: nodes[:1]},
	} {
		status.Cluster, status.UpgradeID, status.Version, status.StartedAt = "prod", "4f1c", to, start
		status.Phase, status.Done, status.Pending = upgrade.PhaseNodes, 2, 7
		writes(t, "status-"+name, func(w io.Writer) { terminal.Status(w, status, start.Add(10*time.Minute)) })
	}
}

func TestAResultSaysHowTheUpgradeEndedAndWhatToDoNext(t *testing.T) {
	var many []upgrade.NodeNote
	for i := range 23 {
		many = append(many, upgrade.NodeNote{Node: fmt.Sprint("w", i), Reason: "cordoned by someone else"})
	}
	for _, status := range []upgrade.Status{
		{Outcome: upgrade.Completed, Done: 12},
		{Outcome: upgrade.Cancelled, Done: 1, Next: "Run the same command again."},
		{Outcome: upgrade.Refused, Findings: findings, Reason: "blocked by the pre-checks: pdb-impossible", Next: "Nothing was changed."},
		{Outcome: upgrade.Incomplete, Done: 2, LeftAlone: many, Reason: "23 nodes left without the update", Next: "Name them with --node."},
		{
			Outcome: upgrade.Failed, Done: 2, Reason: "node w3 failed: " + failure.Reason, Next: "Fix the cause.",
			Failed: []upgrade.NodeNote{failure}, Broken: []upgrade.NodeNote{failure, {Node: "w9", Reason: "from an earlier run"}},
		},
	} {
		status.Cluster, status.Version, status.Phase = "prod", to, upgrade.PhaseFinished
		status.StartedAt, status.EndedAt = start, start.Add(75*time.Minute)
		writes(t, "result-"+string(status.Outcome), func(w io.Writer) { terminal.Status(w, status, start.Add(24*time.Hour)) })
	}
}

func TestProgressShowsEachThingOnceAndRemindsOfALongWait(t *testing.T) {
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	waitingFor := func(what string, seconds int) []upgrade.NodeStatus {
		return []upgrade.NodeStatus{{Name: "w1", Wait: upgrade.Wait{WaitingFor: what, Waited: upgrade.Duration(at(seconds).Sub(start))}}}
	}
	events := []upgrade.Event{{Sequence: 1, Time: at(0), Text: "upgrade started"}, {Sequence: 2, Time: at(1), Text: "w1: started"}}
	later := []upgrade.Event{{Sequence: 6, Time: at(90), Text: "paused at 50%"}}

	writes(t, "progress", func(w io.Writer) {
		progress := terminal.NewProgress(w)
		progress.Update(upgrade.Status{Events: events[:1], Wait: upgrade.Wait{WaitingFor: "the lock"}}, at(0))
		progress.Update(upgrade.Status{Events: events, InFlight: waitingFor("a pod to stop", 0)}, at(2))
		progress.Update(upgrade.Status{Events: events, InFlight: waitingFor("", 0)}, at(30)) // a look that got no answer
		progress.Update(upgrade.Status{Events: events, InFlight: waitingFor("a pod to stop", 59)}, at(61))
		progress.Update(upgrade.Status{Events: events, InFlight: waitingFor("a pod to stop", 60)}, at(62))
		progress.Update(upgrade.Status{Events: events, InFlight: waitingFor("the update", 0)}, at(63))
		progress.Update(upgrade.Status{Events: later, Paused: true, Wait: upgrade.Wait{WaitingFor: "`refit resume`"}}, at(95))
	})
}
