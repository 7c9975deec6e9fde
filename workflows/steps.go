package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// hooks is the step that runs a point's hooks. One that has begun runs to its end.
func (u *clusterUpgrade) hooks(point upgrade.HookPoint) step {
	return func(ctx workflow.Context) error {
		await := u.sitOutPause // what follows work need not wait for a window
		if point == upgrade.BeforeUpgrade || point == upgrade.BeforeControlPlane {
			await = u.awaitTurn
		}
		for i, hook := range u.Run.Features.HooksAt(point) {
			name := fmt.Sprint(point, " hook ", i)
			if u.passed(name) {
				continue
			}
			if err := await(ctx); err != nil || len(u.Failures) > 0 {
				return err
			}
			u.event(ctx, "running the %s hook %s", point, hook.Name)
			if err := workflow.ExecuteActivity(patient(uncancellable(ctx)), acts.RunHook, u.Run, hook).Get(uncancellable(ctx), nil); err != nil {
				return err
			}
			if point != upgrade.BeforeControlPlane { // those run again after any wait
				u.Passed = append(u.Passed, name)
			}
		}
		return nil
	}
}

// download comes before the first change, so that no node is out of service for it. On many hosts it takes a while,
// so it stops for a pause or a window's end, and goes on afterwards.
func (u *clusterUpgrade) download(ctx workflow.Context) (err error) {
	if !u.Run.Provider.Downloads || !u.Found.work() {
		return nil
	}
	var answer workflow.Future
	for answer == nil {
		if err = u.awaitTurn(ctx); err == nil {
			answer, err = unlessInterrupted(ctx, func() bool { return u.atRest(ctx) }, acts.Download, u.Run)
		}
		if err != nil {
			return err
		}
	}
	var warnings []string
	if err := answer.Get(ctx, &warnings); err != nil {
		return doingUnlessCancelled("downloading, before any change", err)
	}
	for _, warning := range warnings {
		u.warn(ctx, warning)
	}
	if len(warnings) == 0 {
		u.event(ctx, "the hosts have downloaded the packages and images")
	}
	return nil
}

// spreadReplicas comes when the last node is back, since the roll steers pods to the first that were done.
func (u *clusterUpgrade) spreadReplicas(ctx workflow.Context) error {
	drained := u.Status.Done > 0 && !u.Run.CloudOnly && !u.Run.Policy.Drain.CordonOnly && !u.Run.Provider.Delegates
	if !drained || len(u.Failures) > 0 || workflow.GetVersion(ctx, "replicas are spread", workflow.DefaultVersion, 1) != 1 {
		return nil
	}
	if err := u.sitOutPause(ctx); err != nil || !u.open(ctx) { // it is not worth another maintenance window
		return err
	}
	var spread activities.Spread
	switch err := workflow.ExecuteActivity(patient(ctx), acts.SpreadReplicas, u.Run).Get(ctx, &spread); {
	case causeOf(err) == upgrade.TimedOut && !u.Run.Policy.FailOnValidateError:
		u.event(ctx, "a pod that was moved to spread its workload is not back, and that was waived: %s", describe(err))
	case err != nil:
		return doingUnlessCancelled("spreading replicas", err)
	}
	if spread.Moved > 0 {
		u.event(ctx, "moved %s again, to spread replicas that had ended on one node", upgrade.Count(spread.Moved, "pod"))
	}
	if spread.StillPiled != "" {
		u.warn(ctx, spread.StillPiled)
	}
	return nil
}

// retag does not run after a failure, when a tag that names the new version would not be true.
func (u *clusterUpgrade) retag(ctx workflow.Context) error {
	if !u.Run.Provider.Retags || len(u.Failures) > 0 {
		return nil
	}
	var retagged activities.Retagged
	if err := workflow.ExecuteActivity(patient(ctx), acts.Retag, u.Run).Get(ctx, &retagged); err != nil {
		return fmt.Errorf("retagging: %s", describe(err))
	}
	u.event(ctx, "retagged %s", upgrade.Count(retagged.Resources, "resource"))
	if retagged.WithoutVersion {
		u.event(ctx, "tags that name the version were not written, because some nodes are not on it")
	}
	return nil
}

func (u *clusterUpgrade) postcheck(ctx workflow.Context) error {
	var remainder activities.Remainder
	if err := workflow.ExecuteActivity(patient(ctx), acts.Postcheck, u.Run, u.schedulerState()).Get(ctx, &remainder); err != nil {
		return fmt.Errorf("post-check: %s", describe(err))
	}
	if remainder.Waived != "" {
		u.event(ctx, "the cluster does not validate, and that was waived: %s", remainder.Waived)
	}
	u.Status.LeftAlone = remainder.LeftAlone
	// The cluster may show these as up to date, or not at all.
	for _, node := range u.Abandoned {
		if !slices.ContainsFunc(u.Status.LeftAlone, func(note upgrade.NodeNote) bool { return note.Node == node.Name }) {
			u.Status.LeftAlone = append(u.Status.LeftAlone, upgrade.NodeNote{Node: node.Name, Reason: "skipped by the operator before it had passed its gates"})
		}
	}
	u.Status.LeftAlone, u.Status.MoreLeftAlone = upgrade.FirstNotes(u.Status.LeftAlone)
	u.Status.MoreLeftAlone += remainder.More
	return nil
}

func (u *clusterUpgrade) restoreAndUnlock(ctx workflow.Context) {
	if !u.Locked {
		return
	}
	wasStillAsking := u.Status.Phase == upgrade.PhaseLock
	u.enter(ctx, upgrade.PhaseRestore)
	_ = u.liftSilence(ctx) // fails only when cancelled
	restored, err := restoreAndUnlock(ctx, u.Run)
	u.Status.Broken, u.Status.MoreBroken, u.Status.Holds = restored.Broken, restored.MoreBroken, restored.Holds
	u.Status.Availability = u.Status.Availability.With(restored.Dips)
	if err == nil || wasStillAsking && causeOf(err) == upgrade.LockLost {
		return
	}
	u.Status.Outcome = upgrade.Failed
	u.Status.Reason = strings.TrimPrefix(u.Status.Reason+"; ", "; ") + "restoring the cluster: " + describe(err)
	u.Status.Next = fmt.Sprintf("Marks may remain. Run `refit cleanup %s`, and then the same upgrade again.", u.Run.Cluster)
}
