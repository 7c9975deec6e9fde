package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// AdoptCluster moves a cluster's cloud resources to a new name and owner. It shares UpgradeCluster's workflow ID,
// signals, query and endings. Nothing is undone: a second run finishes the job.
func AdoptCluster(ctx workflow.Context, request upgrade.AdoptRequest) (upgrade.Status, error) {
	u, ctx, err := newClusterUpgrade(ctx, upgrade.Request{Cluster: request.Cluster}, nil)
	if err != nil {
		return upgrade.Status{}, err
	}
	u.Status.As, u.Status.Phase = request.As, upgrade.PhasePrecheck

	plan, err := PlanAdoption(ctx, request)
	if u.Status.Findings = plan.Findings; plan.Blocked() {
		err = errBlocked
	}
	if err == nil {
		u.Status.Cluster = plan.Cluster
		u.enter(ctx, upgrade.PhaseAdopt)
		u.notify(ctx, upgrade.NoticeStarted, u.Status.Subject()+" started"+request.Clause())
		err = u.adopt(ctx, request, plan)
	}

	u.conclude(ctx, err)
	if err != nil && u.Status.Phase == upgrade.PhaseAdopt {
		u.Status.Reason, u.Status.Next = err.Error(), "Nothing was undone. Run the same command again to finish the job."
	}
	return u.finish(uncancellable(ctx))
}

// PlanAdoption says what AdoptCluster would do, and changes nothing.
func PlanAdoption(ctx workflow.Context, request upgrade.AdoptRequest) (plan upgrade.AdoptionPlan, err error) {
	err = workflow.ExecuteActivity(prompt(ctx), acts.InspectAdoption, request).Get(ctx, &plan)
	return plan, plain(err)
}

// adopt takes the steps in order. Its error says exactly how far it got.
func (u *clusterUpgrade) adopt(ctx workflow.Context, request upgrade.AdoptRequest, plan upgrade.AdoptionPlan) error {
	for i, step := range plan.Steps {
		u.Status.Done, u.Status.Pending = i, len(plan.Steps)-i
		if err := u.awaitResume(ctx); err != nil {
			return fmt.Errorf("done: %s; not begun: %s", stepNames(plan.Steps[:i]), stepNames(plan.Steps[i:]))
		}
		u.event(ctx, "%s: %s", step.Name, step.Description)
		if err := workflow.ExecuteActivity(patient(ctx), acts.AdoptionStep, request, plan.Version, step.Name).Get(ctx, nil); err != nil {
			why := describe(err)
			if ctx.Err() != nil {
				why = "cancelled"
			}
			return fmt.Errorf("done: %s; begun and not finished: %s (%s); not begun: %s", stepNames(plan.Steps[:i]), step.Name, why, stepNames(plan.Steps[i+1:]))
		}
	}
	u.Status.Done, u.Status.Pending = len(plan.Steps), 0
	u.event(ctx, "the new cluster's record is %s", plan.Record)
	return nil
}

func stepNames(steps []upgrade.AdoptionStep) string {
	if len(steps) == 0 {
		return "nothing"
	}
	var names []string
	for _, step := range steps {
		names = append(names, step.Name)
	}
	return strings.Join(names, ", ")
}
