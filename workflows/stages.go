package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// followStages takes a provider's stages of the present phase, in order, and reports whether there were any.
// A stage that has begun is seen through, whatever happens to the run.
func (u *clusterUpgrade) followStages(ctx workflow.Context) (bool, error) {
	var finished []string
	for {
		var stage *upgrade.Stage
		if err := workflow.ExecuteActivity(patient(ctx), acts.NextStage, u.Run, u.Status.Phase).Get(ctx, &stage); err != nil || stage == nil {
			return len(finished) > 0, err
		}
		if slices.Contains(finished, stage.ID) {
			return true, fmt.Errorf("%s was upgraded, and its provider says that it still needs to be", stage.Name)
		}
		now, err := u.turnIsNow(ctx)
		if now {
			err, finished = u.followStage(uncancellable(ctx), *stage), append(finished, stage.ID)
		}
		if err != nil {
			return true, err
		}
	}
}

func (u *clusterUpgrade) followStage(ctx workflow.Context, stage upgrade.Stage) error {
	u.event(ctx, "upgrading %s", stage.Name)
	u.Status.Stage = stage.Name
	defer func() { u.Status.Stage = "" }()
	if err := workflow.ExecuteActivity(patient(ctx), acts.FollowStage, u.Run, stage).Get(ctx, nil); err != nil {
		return doing("upgrading "+stage.Name, err)
	}
	u.event(ctx, "upgraded %s", stage.Name)
	return nil
}
