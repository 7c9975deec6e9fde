package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// PlanUpgrade says what UpgradeCluster would do with the request, and changes nothing.
func PlanUpgrade(ctx workflow.Context, request upgrade.Request) (upgrade.Plan, error) {
	run, err := prepare(ctx, acts.Prepare, request)
	if err != nil {
		return upgrade.Plan{}, plain(err)
	}
	plan, err := preview(ctx, run)
	if err != nil {
		return plan, plain(err)
	}
	opening, err := openingOf(ctx, run, notBeforeNow(ctx, request.At))
	if !opening.Covers(workflow.Now(ctx)) {
		plan.StartsAt = opening.From
	}
	plan.StartDeadline = run.Policy.StartDeadline
	return plan, plain(err)
}

// preview runs the pre-checks without the lock.
func preview(ctx workflow.Context, run upgrade.Run) (upgrade.Plan, error) {
	plan := upgrade.Plan{Cluster: run.Cluster, To: run.Goal()}
	if err := identify(ctx, &run); err != nil {
		plan.Findings = []upgrade.Finding{unreachable(run, err)}
		return plan, nil
	}
	err := workflow.ExecuteActivity(prompt(ctx), acts.Plan, run).Get(ctx, &plan)
	return plan, err
}

// CleanupCluster undoes the marks of a run that was terminated, and removes its lock.
func CleanupCluster(ctx workflow.Context, request upgrade.CleanupRequest) (upgrade.Restored, error) {
	run, err := prepare(ctx, acts.PrepareCleanup, request)
	if err == nil {
		err = identify(ctx, &run)
	}
	if err == nil {
		err = lock(ctx, run, request.Force)
	}
	if err != nil {
		return upgrade.Restored{}, plain(err)
	}
	restored, err := restoreAndUnlock(uncancellable(ctx), run)
	return restored, plain(err)
}

// ListClusters names the clusters that the worker serves. An answer also shows that a worker is alive.
func ListClusters(ctx workflow.Context) (names []string, err error) {
	err = workflow.ExecuteActivity(prompt(ctx), acts.ClusterNames).Get(ctx, &names)
	return names, err
}

// prepare has the worker's config turned into a run, and makes the run this workflow's.
func prepare(ctx workflow.Context, activity, request any) (run upgrade.Run, err error) {
	err = workflow.ExecuteActivity(prompt(ctx), activity, request).Get(ctx, &run)
	info := workflow.GetInfo(ctx)
	run.ID, run.WorkflowID, run.StartedAt = info.FirstRunID, info.WorkflowExecution.ID, workflow.Now(ctx)
	return run, err
}

// identify pins the run to the cluster that answers now.
func identify(ctx workflow.Context, run *upgrade.Run) error {
	if run.CloudOnly {
		return nil
	}
	return workflow.ExecuteActivity(prompt(ctx), acts.Identify, *run).Get(ctx, &run.ClusterUID)
}

func lock(ctx workflow.Context, run upgrade.Run, force bool) error {
	if run.CloudOnly {
		return nil
	}
	return workflow.ExecuteActivity(patient(ctx), acts.Lock, run, force).Get(ctx, nil)
}

func unreachable(run upgrade.Run, err error) upgrade.Finding {
	finding := upgrade.Finding{
		Check:    upgrade.CheckReachable,
		Severity: upgrade.Blocker,
		Message:  "the worker cannot reach the cluster: " + describe(err),
		Advice:   "check that the API server is up, and that kubectl works on the worker's machine with the same kubeconfig and context",
	}
	if run.Provider.Replaces {
		finding.Advice += "; if the cluster is down, --cloudonly replaces its machines without it"
	}
	return finding
}

// restoreAndUnlock keeps the lock if the restore fails, so that the lock shows that there is cleaning up to do.
func restoreAndUnlock(ctx workflow.Context, run upgrade.Run) (restored upgrade.Restored, err error) {
	if err := workflow.ExecuteActivity(patient(ctx), acts.Restore, run).Get(ctx, &restored); err != nil || run.CloudOnly {
		return restored, err
	}
	return restored, workflow.ExecuteActivity(patient(ctx), acts.Unlock, run).Get(ctx, nil)
}
