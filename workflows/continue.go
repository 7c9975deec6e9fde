package workflows

import (
	"cmp"
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"
)

// A run continues as new at any of these limits, well before Temporal's own of 51,200 events, 50 MiB and
// 10,000 signals. What is under way has the difference in which to finish.
const (
	maxHistoryEvents = 20_000
	maxHistoryBytes  = 20 << 20
	maxSignals       = 4_000
)

// errHistoryFull has to reach UpgradeCluster as it is.
var errHistoryFull = errors.New("the history is full")

// historyFull brings the run to rest, as a pause does. Every wait with nothing in flight then calls handOver.
func (u *clusterUpgrade) historyFull(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() >= maxHistoryEvents || info.GetCurrentHistorySize() >= maxHistoryBytes || u.signalsHeard >= maxSignals
}

// handOver returns errHistoryFull if the history is, once the Progress holds all that the next run needs. That run
// takes up the phase from its beginning. Nothing may be in flight.
func (u *clusterUpgrade) handOver(ctx workflow.Context) error {
	if !u.historyFull(ctx) {
		return nil
	}
	settled := func() bool { return u.outbox.empty() && u.silenceSettled() && u.caughtUp() && ctx.Err() == nil }
	return cmp.Or(workflow.Await(ctx, settled), errHistoryFull)
}

// once is for a step that the next run must not take again.
func (u *clusterUpgrade) once(name string, do step) step {
	return func(ctx workflow.Context) error {
		if u.passed(name) {
			return nil
		}
		err := do(ctx)
		if err == nil {
			u.Passed = append(u.Passed, name)
		}
		return err
	}
}

func (u *clusterUpgrade) passed(name string) bool { return slices.Contains(u.Passed, name) }
