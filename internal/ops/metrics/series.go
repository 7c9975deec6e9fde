package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/refit-project/refit/internal/client"
	"github.com/refit-project/refit/internal/upgrade"
)

var (
	readable       = describe("status_readable", "Whether this scrape could read the cluster's latest upgrade from Temporal.")
	running        = describe("upgrade_running", "Whether an upgrade is open, which includes scheduled, paused and held.")
	info           = describe("upgrade_info", "Names the latest upgrade.", "upgrade_id", "version", "kind")
	phase          = describe("upgrade_phase", "1 for the phase that the upgrade is in.", "phase")
	outcome        = describe("upgrade_outcome", "1 for the way that the upgrade ended.", "outcome")
	startTime      = describe("upgrade_start_timestamp_seconds", "When the upgrade was asked for.")
	endTime        = describe("upgrade_end_timestamp_seconds", "When the upgrade ended.")
	paused         = describe("upgrade_paused", "Whether the upgrade waits for a person.")
	held           = describe("upgrade_held", "Whether the upgrade waits for something that ends by itself.")
	stuck          = describe("upgrade_stuck", "Whether a wait of the upgrade has lasted longer than stuckAfter.")
	nextMove       = describe("upgrade_next_move_timestamp_seconds", "When an upgrade that waits for a date will go on.")
	windowBreached = describe("upgrade_window_breached", "Whether the upgrade failed because it had not commenced by its start deadline.")
	nodes          = describe("upgrade_nodes", "The upgrade's nodes, by state.", "state")
	oldestNode     = describe("upgrade_oldest_node_start_timestamp_seconds", "When the node that has been in flight longest was started.")
	drainTimeouts  = describe("upgrade_drain_timeouts", "How many of the upgrade's drains reached their deadline.")
	checkFailed    = describe("upgrade_check_failed", "1 for a check that blocks the upgrade, and 0 for one that warns or was waived.", "check")
	phaseDuration  = describe("upgrade_phase_duration_seconds", "The time spent in a phase so far.", "phase")
	stepDuration   = describe("upgrade_step_duration_seconds", "The time that the upgrade's finished nodes spent in a step.", "step")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("refit_"+name, help, append([]string{"cluster"}, labels...), nil)
}

// series writes one cluster's metrics. What is not known is left out, and never reported as 0.
type series struct {
	out     chan<- prometheus.Metric
	cluster string
}

func (s series) report(record *client.Record, wasRead bool) {
	if s.flag(readable, wasRead); !wasRead {
		return
	}
	if s.flag(running, record != nil && record.EndedAt.IsZero()); record == nil {
		return
	}
	s.run(record.Status)
	if record.Partial {
		return
	}
	s.waits(record.Status)
	s.checks(record.Findings)
	s.durations(record.Status)
	if record.As == "" { // an adoption counts steps
		s.nodes(record.Status)
	}
}

func (s series) run(status upgrade.Status) {
	kind, version := status.Kind.String(), ""
	if status.As != "" {
		kind = "adoption"
	}
	if !status.Version.IsZero() {
		version = status.Version.String()
	}
	s.gauge(info, 1, status.UpgradeID, version, kind)
	for _, p := range upgrade.Phases() {
		s.flag(phase, p == status.Phase, string(p))
	}
	// A run knows its outcome before it restores, but a failure to restore can still change that.
	for _, o := range []upgrade.Outcome{upgrade.Completed, upgrade.Incomplete, upgrade.Failed, upgrade.Refused, upgrade.Cancelled} {
		s.flag(outcome, o == status.Outcome && !status.EndedAt.IsZero(), string(o))
	}
	s.timestamp(startTime, status.StartedAt)
	s.timestamp(endTime, status.EndedAt)
}

func (s series) waits(status upgrade.Status) {
	open := status.EndedAt.IsZero()
	s.flag(paused, open && status.Paused)
	s.flag(held, open && status.Held)
	s.flag(stuck, open && len(status.Stuck) > 0)
	s.flag(windowBreached, status.WindowBreached)
	if open {
		s.timestamp(nextMove, status.NextMove)
	}
}

func (s series) checks(findings []upgrade.Finding) {
	blocks := map[upgrade.Check]bool{}
	for _, finding := range findings {
		blocks[finding.Check] = blocks[finding.Check] || finding.Blocks()
	}
	for check, failed := range blocks {
		s.flag(checkFailed, failed, string(check))
	}
}

func (s series) durations(status upgrade.Status) {
	phases := slices.Clone(status.PhaseTimes)
	if status.EndedAt.IsZero() && !status.PhaseBeganAt.IsZero() {
		phases.Add(string(status.Phase), max(time.Since(status.PhaseBeganAt), 0))
	}
	for _, timing := range phases {
		s.gauge(phaseDuration, timing.Total.Std().Seconds(), timing.Name)
	}
	for _, timing := range status.StepTimes {
		s.out <- prometheus.MustNewConstSummary(stepDuration, uint64(timing.Count), timing.Total.Std().Seconds(), nil, s.cluster, timing.Name)
	}
}

func (s series) nodes(status upgrade.Status) {
	for state, count := range map[string]int{
		"pending": status.Pending, "in-flight": len(status.InFlight), "done": status.Done,
		"failed": len(status.Failed), "broken": len(status.Broken) + status.MoreBroken, "left-alone": len(status.LeftAlone) + status.MoreLeftAlone,
	} {
		s.gauge(nodes, float64(count), state)
	}
	s.gauge(drainTimeouts, float64(status.DrainTimeouts))
	if len(status.InFlight) > 0 && status.Stage == nil { // EKS may cordon a whole group, for as long as it rolls
		oldest := slices.MinFunc(status.InFlight, func(a, b upgrade.NodeStatus) int { return a.StartedAt.Compare(b.StartedAt) })
		s.timestamp(oldestNode, oldest.StartedAt)
	}
}

// gauge cannot panic on a label that came through JSON, which leaves only valid UTF-8.
func (s series) gauge(metric *prometheus.Desc, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, append([]string{s.cluster}, labels...)...)
}

func (s series) flag(metric *prometheus.Desc, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(metric, value, labels...)
}

func (s series) timestamp(metric *prometheus.Desc, at time.Time) {
	if !at.IsZero() {
		s.gauge(metric, float64(at.Unix()))
	}
}
