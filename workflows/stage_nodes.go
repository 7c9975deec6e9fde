package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// stageWatch shows the nodes that a platform rolls, as if they were refit's own. It is only for show, so where it
// fails or would overfill the history it stops, and the stage's end counts what it missed.
type stageWatch struct {
	*clusterUpgrade
	stage upgrade.Stage
	began time.Time
	// upgraded keeps a node that is rolled twice from counting twice.
	upgraded []string
}

// watchNodes watches until it is stopped. Ctx cannot be cancelled.
func (u *clusterUpgrade) watchNodes(ctx workflow.Context, stage upgrade.Stage) (stop func()) {
	if !stage.RollsNodes {
		return func() {}
	}
	w := &stageWatch{clusterUpgrade: u, stage: stage, began: workflow.Now(ctx)}
	watchCtx, cancel := workflow.WithCancel(ctx)
	var ended bool
	workflow.Go(watchCtx, func(watchCtx workflow.Context) {
		for watching := true; watching; {
			room := !u.historyFull(watchCtx) || stage.Suspendable // such a stage is about to stop
			watching = room && w.look(patientRead(watchCtx), acts.WatchStage) == nil
		}
		if watchCtx.Err() == nil { // it gave up, and what it last saw would grow stale
			u.rolling = nil
		}
		ended = true
	})
	return func() {
		cancel()
		_ = workflow.Await(ctx, func() bool { return ended })
		if len(u.rolling) > 0 {
			_ = w.look(singleAttempt(ctx), acts.LookAtStage)
		}
		u.rolling = nil
	}
}

func (w *stageWatch) look(ctx workflow.Context, activity any) error {
	var moves []upgrade.Move
	if err := workflow.ExecuteActivity(ctx, activity, w.Run, w.rolling.Steps(), w.stage).Get(ctx, &moves); err != nil {
		return err
	}
	for _, move := range moves {
		turn := w.rolling.Apply(w.stage, move, workflow.Now(ctx))
		switch {
		case turn.Ending == upgrade.NodeUpgraded:
			w.credit(ctx, turn)
		case turn.Ending == upgrade.NodeGivenBack:
			w.event(ctx, "%s: given back by the platform, not updated", turn.Name)
		case len(turn.Steps) == 1:
			w.event(ctx, "%s: started by the platform (%s)", turn.Name, w.stage.Name)
		}
	}
	return nil
}

func (w *stageWatch) credit(ctx workflow.Context, turn upgrade.NodeTurn) {
	if !slices.Contains(w.upgraded, turn.Name) {
		w.upgraded = append(w.upgraded, turn.Name)
		w.countRolled(w.stage, max(0, w.Status.Pending-1))
	}
	for _, step := range turn.Steps {
		w.Status.StepTimes.Add(step.Name, step.Total.Std())
	}
	if turn.Role == upgrade.Worker { // the control plane's stage is mostly other work
		w.Status.Pace = upgrade.Duration(workflow.Now(ctx).Sub(w.began) / time.Duration(len(w.upgraded)))
	}
	w.event(ctx, "%s: upgraded (%d done, %d to go)", turn.Name, w.Status.Done, w.Status.Pending)
}
