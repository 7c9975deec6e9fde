package workflows

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// errBlocked is the verdict of the pre-checks. The findings say the rest.
var errBlocked = errors.New("the pre-checks found blockers")

func (u *clusterUpgrade) lock(ctx workflow.Context) (err error) {
	if u.Run, err = prepare(ctx, acts.Prepare, u.request); err != nil {
		return err
	}
	u.Status.Cluster = u.Run.Cluster
	if err := identify(ctx, &u.Run); err != nil {
		u.Status.Findings = []upgrade.Finding{unreachable(u.Run, err)}
		return errBlocked
	}
	err = lock(ctx, u.Run, false)
	u.Locked = causeOf(err) != upgrade.Locked // any other error may have come after the write
	if err == nil {
		u.notify(ctx, "started", u.Status.Subject()+" started")
	}
	return err
}

func (u *clusterUpgrade) precheck(ctx workflow.Context) error {
	// A terminated run leaves marks that would be taken for this one's, or for someone else's.
	if err := workflow.ExecuteActivity(patient(ctx), acts.Restore, u.Run).Get(ctx, nil); err != nil {
		return err
	}
	var plan upgrade.Plan
	if err := workflow.ExecuteActivity(patient(ctx), acts.Precheck, u.Run).Get(ctx, &plan); err != nil {
		return err
	}
	u.Status.Findings, u.Status.Pending, u.controlPlaneChanges = plan.Findings, plan.NodesToUpdate(), plan.ControlPlane
	for _, check := range u.Run.SkipChecks {
		u.event(ctx, "the check %s was skipped on request", check)
	}
	if plan.Blocked() {
		return errBlocked
	}
	u.event(ctx, "pre-checks passed: %s to update", upgrade.Count(u.Status.Pending, "node"))
	if u.Run.CloudOnly {
		return nil
	}
	return workflow.ExecuteActivity(patient(ctx), acts.RecordBaseline, u.Run).Get(ctx, nil)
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
	return nil
}

func (u *clusterUpgrade) restoreAndUnlock(ctx workflow.Context) {
	if !u.Locked {
		return
	}
	wasStillAsking := u.Status.Phase == upgrade.PhaseLock
	u.Status.Phase = upgrade.PhaseRestore
	restored, err := restoreAndUnlock(ctx, u.Run)
	u.Status.Broken, u.Status.Holds = restored.Broken, restored.Holds
	if err == nil || wasStillAsking && causeOf(err) == upgrade.LockLost {
		return
	}
	u.Status.Outcome = upgrade.Failed
	u.Status.Reason = strings.TrimPrefix(u.Status.Reason+"; ", "; ") + "restoring the cluster: " + describe(err)
	u.Status.Next = fmt.Sprintf("Marks may remain. Run `refit cleanup %s`, and then the same upgrade again.", u.Run.Cluster)
}
