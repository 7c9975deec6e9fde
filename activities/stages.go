package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/engine/wait"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// StageJob is a stage of a run.
type StageJob struct {
	Run   upgrade.Run   `json:"run"`
	Stage upgrade.Stage `json:"stage"`
	// KnownAlerts and StartBy are as in a NodeJob.
	KnownAlerts []string  `json:"knownAlerts,omitempty"`
	StartBy     time.Time `json:"startBy,omitzero"`
}

// Staging is how a run's stages stand.
type Staging struct {
	// Next is nil when the phase has no stage left.
	Next *upgrade.Stage `json:"next,omitempty"`
	// Pending counts the machines that still need an update.
	Pending int `json:"pending"`
}

// NextStage finds the first stage that is left in the phase. Unless that is running by itself, it waits for the control
// plane to be healthy, and for room in the budget. It only reads.
func (a *Activities) NextStage(ctx context.Context, run upgrade.Run, phase upgrade.Phase) (staging Staging, err error) {
	err = a.as(ctx, run, "", provider.Provider.HasStages, func(s session) error {
		return s.Until(ctx, run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
			stages, err := s.stagesOf(ctx, run)
			if err != nil {
				return "", err
			}
			inv, err := s.lookLive(ctx, run)
			staging = Staging{Pending: pendingIn(run, inv)}
			i := slices.IndexFunc(stages, func(stage upgrade.Stage) bool { return stage.Phase == phase })
			if err != nil || i < 0 {
				return "", err
			}
			staging.Next = &stages[i]
			return admitStage(run, inv, staging.Next), nil
		})
	})
	return staging, err
}

// admitStage gives a stage its budget, and says what it has to wait for.
func admitStage(run upgrade.Run, inv upgrade.Inventory, stage *upgrade.Stage) string {
	var blocked string
	if stage.Pool != "" {
		stage.MaxUnavailable, blocked = schedule.RoomIn(run.Policy, inv, stage.Pool)
	}
	faults, underWay := inv.ControlPlaneFaults, stage.Begun && !stage.Suspendable
	if underWay { // trying one member again must still not cost the quorum
		faults = slices.DeleteFunc(slices.Clone(faults), func(f upgrade.Fault) bool { return stage.Node == "" || f.Node == "" || f.Node == stage.Node })
	}
	switch {
	case len(faults) > 0:
		return "the control plane to be healthy: " + upgrade.Describe(faults)
	case blocked != "" && !underWay:
		return "room to start " + stage.Name + ": " + blocked
	}
	return ""
}

func pendingIn(run upgrade.Run, inv upgrade.Inventory) int {
	pending, _ := schedule.Triage(run, inv, schedule.State{})
	return len(pending)
}

// stagesOf leaves out the stages that roll no pool, unless the run answers for the control plane.
func (s session) stagesOf(ctx context.Context, run upgrade.Run) ([]upgrade.Stage, error) {
	var stages []upgrade.Stage
	for _, p := range s.config.Providers.With(provider.Provider.HasStages) {
		listed, err := p.Stages.List(ctx, run)
		if err != nil {
			return nil, err
		}
		for _, stage := range listed {
			if stage.Owner = p.Name; stage.Pool != "" || run.Filter.CoversControlPlane() {
				stages = append(stages, stage)
			}
		}
	}
	return stages, nil
}

// Followed is how far a stage got.
type Followed struct {
	// Alerted means that it is to be suspended, because a new alert is firing.
	Alerted bool `json:"alerted,omitempty"`
	// TooLate means that it was not begun, because the maintenance window had closed.
	TooLate bool `json:"tooLate,omitempty"`
	// Notes are what an operator should know of.
	Notes []string `json:"notes,omitempty"`
}

// FollowStage begins a stage and waits for its end. A repeat finds it under way.
func (a *Activities) FollowStage(ctx context.Context, job StageJob) (followed Followed, err error) {
	err = a.as(ctx, job.Run, job.Stage.Owner, provider.Provider.HasStages, func(s session) (err error) {
		followed, err = s.followStage(ctx, job)
		return err
	})
	return followed, err
}

func (s session) followStage(ctx context.Context, job StageJob) (followed Followed, err error) {
	run, stage := job.Run, job.Stage
	if tooLate(job.StartBy) {
		if underWay, err := s.underWay(ctx, run, stage); !underWay || err != nil {
			return Followed{TooLate: true}, err
		}
	}
	if err := s.recordWayBack(ctx, run, stage.Pool); err != nil {
		return followed, err
	}
	followed.Notes, err = s.awaitStage(ctx, run, stage, true, func(ctx context.Context, _ time.Duration) (string, error) {
		waitingFor, err := s.owner.Stages.Advance(ctx, run, stage)
		if followed.Alerted = waitingFor != "" && stage.Suspendable && s.newAlerts(ctx, run, job.KnownAlerts) != ""; followed.Alerted {
			return "", err
		}
		return waitingFor, err
	})
	return followed, err
}

// underWay reports whether the stage has to be followed, whatever the time.
func (s session) underWay(ctx context.Context, run upgrade.Run, stage upgrade.Stage) (bool, error) {
	if _, followedBefore := s.waiter(s.waitName); followedBefore {
		return true, nil
	}
	stages, err := s.stagesOf(ctx, run)
	i := slices.IndexFunc(stages, func(listed upgrade.Stage) bool { return listed.ID == stage.ID })
	return i < 0 || stages[i].Begun, err // one that is not listed has ended, which following it will find
}

// SuspendStage stops a stage midway, and returns how many machines still need an update. After a cancel it
// escalates no drain. A repeat finds it stopped.
func (a *Activities) SuspendStage(ctx context.Context, job StageJob, cancelled bool) (pending int, err error) {
	run, stage := job.Run, job.Stage
	err = a.as(ctx, run, stage.Owner, provider.Provider.HasStages, func(s session) error {
		_, err := s.awaitStage(ctx, run, stage, !cancelled, func(ctx context.Context, _ time.Duration) (string, error) {
			return s.owner.Stages.Suspend(ctx, run, stage)
		})
		if err != nil {
			return err
		}
		inv, err := s.look(ctx, run, s.live)
		pending = pendingIn(run, inv)
		return err
	})
	return pending, err
}

// stageWait is a wait for a stage, which looks after any drains that the platform makes meanwhile.
type stageWait struct {
	session
	run        upgrade.Run
	stage      upgrade.Stage
	escalation upgrade.Escalation
	notes      []string
	// longestDrain is of those that the latest look found held up.
	longestDrain time.Duration
}

// awaitStage returns what an operator should know of.
func (s session) awaitStage(ctx context.Context, run upgrade.Run, stage upgrade.Stage, escalates bool, look wait.Look) ([]string, error) {
	w := &stageWait{session: s, run: run, stage: stage}
	if escalates {
		w.escalation = s.config.Policy.Drain.Escalate // never from a workflow's input
	}
	rest := wait.Rest{Longest: 20 * time.Second} // a look lists all of a platform's machines
	err := s.Until(ctx, stage.Timeout, func(ctx context.Context, waited time.Duration) (string, error) {
		if err := cmp.Or(rest.Take(ctx), s.stillHeld(ctx)); err != nil {
			return "", err
		}
		defer rest.After(time.Now())
		waitingFor, err := look(ctx, waited)
		if waitingFor == "" || err != nil {
			return waitingFor, err
		}
		w.longestDrain = 0
		drains, err := w.drains(ctx, waited)
		// A platform's work is slow by nature, and its drains are not.
		s.edit(func(beat *heartbeat) { beat.Leeway = min(stage.Timeout/2, upgrade.Duration(waited-w.longestDrain)) })
		if drains != "" {
			waitingFor += "; " + drains
		}
		return waitingFor, err
	})
	if err != nil && len(w.notes) > 0 {
		err = fmt.Errorf("%w (before that, it %s)", err, upgrade.Clauses(w.notes))
	}
	return w.notes, err
}

// drains says what holds up each drain, and escalates those that are due.
func (w *stageWait) drains(ctx context.Context, stageWaited time.Duration) (string, error) {
	if w.owner.Stages.Draining == nil {
		return "", nil
	}
	drains, err := w.owner.Stages.Draining(ctx, w.run, w.stage)
	if err != nil {
		return "", err
	}
	var waits []string
	for _, d := range drains {
		waited := time.Since(d.Since)
		waitingFor, notes, err := drain.Watch(ctx, w.locked, w.escalation, d.Node, d.Protected, waited)
		w.note(ctx, d.Node, notes)
		// A run that adopts a stuck drain gives it the whole timeout. There is no use in giving up on a stage that cannot be held.
		switch timeout := w.run.Policy.Drain.Timeout; {
		case err != nil:
			return "", err
		case waitingFor == "":
		case w.stage.Suspendable && min(waited, stageWaited) >= timeout.Std():
			return "", upgrade.Failf(upgrade.TimedOut, "gave up on the drain of %s after %s of waiting for %s", d.Node, timeout, waitingFor)
		default:
			w.longestDrain = max(w.longestDrain, min(waited, stageWaited))
			waits = append(waits, fmt.Sprintf("the drain of %s waits for %s", d.Node, waitingFor))
		}
	}
	return upgrade.Clauses(waits), nil
}

// note logs at once, because a worker that dies takes its notes with it.
func (w *stageWait) note(ctx context.Context, node string, notes []string) {
	for _, note := range notes {
		if !slices.Contains(w.notes, note) {
			activity.GetLogger(ctx).Warn(note, "node", node)
			w.notes = append(w.notes, note)
		}
	}
}
