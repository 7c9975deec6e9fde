package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

var errNoStages = errors.New("the worker's config no longer has the provider that began this upgrade")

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
	err = a.staged(ctx, run, func(s session) error {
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
	stages, err := s.config.Stages.Stages(ctx, run)
	return slices.DeleteFunc(stages, func(stage upgrade.Stage) bool { return stage.Pool == "" && !run.Filter.CoversControlPlane() }), err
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
func (a *Activities) FollowStage(ctx context.Context, run upgrade.Run, knownAlerts []string, stage upgrade.Stage, startBy time.Time) (followed Followed, err error) {
	err = a.staged(ctx, run, func(s session) (err error) {
		followed, err = s.followStage(ctx, run, knownAlerts, stage, startBy)
		return err
	})
	return followed, err
}

func (s session) followStage(ctx context.Context, run upgrade.Run, knownAlerts []string, stage upgrade.Stage, startBy time.Time) (followed Followed, err error) {
	if tooLate(startBy) {
		if underWay, err := s.underWay(ctx, run, stage); !underWay || err != nil {
			return Followed{TooLate: true}, err
		}
	}
	followed.Notes, err = s.awaitStage(ctx, run, stage, true, func(ctx context.Context, _ time.Duration) (string, error) {
		waitingFor, err := s.config.Stages.Advance(ctx, run, stage)
		if followed.Alerted = waitingFor != "" && stage.Suspendable && s.newAlerts(ctx, run, knownAlerts) != ""; followed.Alerted {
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
func (a *Activities) SuspendStage(ctx context.Context, run upgrade.Run, cancelled bool, stage upgrade.Stage) (pending int, err error) {
	err = a.staged(ctx, run, func(s session) error {
		suspender, ok := s.config.Stages.(provider.Suspender)
		if !ok {
			return errNoStages
		}
		_, err := s.awaitStage(ctx, run, stage, !cancelled, func(ctx context.Context, _ time.Duration) (string, error) { return suspender.Suspend(ctx, run, stage) })
		if err != nil {
			return err
		}
		inv, err := s.look(ctx, run, s.cluster)
		pending = pendingIn(run, inv)
		return err
	})
	return pending, err
}

func (a *Activities) staged(ctx context.Context, run upgrade.Run, work func(session) error) error {
	return a.locked(ctx, run, func(s session) error {
		if s.config.Stages == nil {
			return errNoStages
		}
		return work(s)
	})
}
