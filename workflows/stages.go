package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// followStages takes a provider's stages of one phase, in order, and reports whether there were any.
// A stage that has begun is seen through, whatever happens to the run.
func (u *clusterUpgrade) followStages(ctx workflow.Context, phase upgrade.Phase) (bool, error) {
	var finished []string
	for {
		if err := u.awaitResume(ctx); err != nil {
			return true, err
		}
		var stage *upgrade.Stage
		if err := workflow.ExecuteActivity(patient(ctx), acts.NextStage, u.Run, phase).Get(ctx, &stage); err != nil || stage == nil {
			return len(finished) > 0, err
		}
		if slices.Contains(finished, stage.ID) {
			return true, fmt.Errorf("%s was upgraded, and its provider says that it still needs to be", stage.Name)
		}
		if err := workflow.Await(ctx, u.caughtUp); err != nil {
			return true, err
		}
		if u.paused() || ctx.Err() != nil { // what NextStage saw may be stale by the time of a resume
			continue
		}

		if err := u.followStage(uncancellable(ctx), *stage); err != nil {
			return true, err
		}
		finished = append(finished, stage.ID)
	}
}

func (u *clusterUpgrade) followStage(ctx workflow.Context, stage upgrade.Stage) error {
	u.event(ctx, "upgrading %s", stage.Name)
	u.Status.Stage = stage.Name
	defer func() { u.Status.Stage = "" }()
	if err := workflow.ExecuteActivity(patient(ctx), acts.FollowStage, u.Run, stage).Get(ctx, nil); err != nil {
		return fmt.Errorf("upgrading %s: %s", stage.Name, describe(err))
	}
	u.event(ctx, "upgraded %s", stage.Name)
	return nil
}
