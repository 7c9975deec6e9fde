// Package workflows holds refit's Temporal workflows. UpgradeCluster is the runbook, and UpgradeNode is its
// child for one machine. This code is replayed from history, so it must be deterministic.
package workflows

import (
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/engine/progress"
	"github.com/refit-project/refit/internal/upgrade"
)

// UpgradeCluster upgrades, rolls back or patches one cluster. Callers pass only the request; carried is how one Temporal run
// hands over to the next, as it does for each leg. The Status is the result when the outcome is completed or incomplete, and the error's detail otherwise.
func UpgradeCluster(ctx workflow.Context, request upgrade.Request, carried *progress.Progress) (upgrade.Status, error) {
	p, ctx, err := openParts(ctx, request, carried)
	if err != nil {
		return upgrade.Status{}, err
	}
	s, controlPlane, legs, once := steps{p}, controlPlane{p}, legs{p}, p.checklist.once

	err = p.follow(ctx, []phase{
		{upgrade.PhaseScheduled, []step{start{p}.await}},
		{upgrade.PhaseLock, []step{once(upgrade.StepLock, p.checks.untilDeadline(s.lock)), p.checks.untilDeadline(s.undoLeftovers)}},
		{upgrade.PhasePrecheck, []step{p.checks.beforeLeg}},
		{upgrade.PhasePrepare, []step{
			p.permit.await, once(upgrade.StepSmokeBaseline, s.takeSmokeBaseline), p.spares.reserve, s.hooks(upgrade.BeforeUpgrade), once(upgrade.StepDownload, s.download),
			s.holdPlatforms, legs.begin,
		}},
		{upgrade.PhaseControlPlane, []step{once(upgrade.StepControlPlane, controlPlane.upgrade)}},
		{upgrade.PhaseNodes, []step{once(upgrade.StepKeepUp, legs.keepWorkersUp), p.stages.followPlatform, p.roller.roll, s.finishGroups}},
		{upgrade.PhaseAddOns, []step{p.stages.followPlatform}},
		{upgrade.PhaseRelease, []step{p.spares.remove, legs.atTheEnd(s.spreadReplicas), p.silences.lift}},
		{upgrade.PhaseRetag, []step{legs.unlessUndone(s.retag)}},
		{upgrade.PhasePostcheck, []step{s.postcheckWith(legs.smokeTest, s.awaitQuiet), legs.unlessUndone(s.hooks(upgrade.AfterUpgrade))}},
	})
	next, err := legs.after(ctx, err)
	if next != nil {
		return upgrade.Status{}, workflow.NewContinueAsNewError(ctx, upgrade.WorkflowUpgradeCluster, p.request, next)
	}
	if errors.Is(err, errHistoryFull) {
		return upgrade.Status{}, workflow.NewContinueAsNewError(ctx, upgrade.WorkflowUpgradeCluster, p.request, p.progress())
	}
	if errors.Is(err, errTakenOver) {
		return upgrade.Status{}, workflow.NewContinueAsNewError(ctx, upgrade.WorkflowUpgradeCluster, p.request, p.progress().Inherit(*p.inherited))
	}

	// Whatever happened:
	end := p.conclude(ctx, err)
	ctx = uncancellable(ctx)
	return p.finish(ctx, s.restoreAndUnlock(ctx, end))
}

type phase struct {
	name  upgrade.Phase
	steps []step
}
