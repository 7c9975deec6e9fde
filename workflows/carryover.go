package workflows

import (
	"cmp"
	"errors"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// takeUp begins a run that has been carried over. It sees through what was under way, whatever the operator has
// asked since, and enters the phase from which the runbook goes on. It reports whether only the restore is left.
func takeUp(ctx workflow.Context, p *parts) (over bool, err error) {
	carried, calendar := p.carriedOver, p.permit.calendar
	if carried.Run.ID == "" {
		return false, nil
	}
	p.bind(ctx, carried.Run)
	p.request.Cluster, p.request.Version = p.run.Cluster, p.run.Asked()
	switch {
	case carried.Stopped != nil:
		p.roller.windDown(ctx)
		if p.remainder = carried.Stopped.Remainder; carried.Stopped.CutShort {
			return true, errors.New(carried.Stopped.Reason)
		}
		return true, nil
	case !p.run.Commenced:
		// It was due when it could first have started, so that being carried over does not move its deadline.
		if calendar.Opening, err = openingOf(ctx, *p.run, later(p.request.At, p.journal.status.StartedAt)); err == nil && !calendar.Opening.From.After(workflow.Now(ctx)) {
			calendar.DueAt = calendar.Opening.From
		}
		p.checklist.undo(ctx, upgrade.StepSpares) // they are gone, or among the leftovers
		if p.checklist.Has(upgrade.StepLock) {
			p.enter(ctx, upgrade.PhaseLock)
		} else {
			p.checklist.undo(ctx, upgrade.StepSmokeBaseline) // the lock held it
		}
		return false, err
	case p.checklist.Has(upgrade.StepNewLeg):
		p.checklist.undo(ctx, upgrade.StepSpares)
		p.enter(ctx, upgrade.PhaseLock)
		return false, calendar.refresh(ctx)
	case !p.checklist.Has(upgrade.StepControlPlane):
		p.enter(ctx, upgrade.PhaseControlPlane)
	default:
		p.enter(ctx, upgrade.PhaseNodes)
	}

	if p.run.Features.SilenceLifetime > 0 {
		p.silences.wanted, p.silences.kept = p.silences.ofPhase(), inherited
	}
	err = calendar.refresh(uncancellable(ctx))
	switch {
	case len(p.roller.InFlight) > 0:
		err = cmp.Or(p.roller.seeThrough(ctx), err)
	case carried.Stage != nil:
		err = cmp.Or(p.stages.follow(ctx, *carried.Stage), err)
		p.stages.done = nil // its phase may be a later one
	case p.checklist.Has(upgrade.StepControlPlaneCommand):
		err = cmp.Or(p.checklist.once(upgrade.StepAPIServers, controlPlane{p}.moveAPIServers)(ctx), err)
	}
	if err != nil {
		return false, err
	}
	return false, p.checks.takeStock(ctx)
}

// trail answers a node's activities as they were answered before its turn was carried over. That is no replay: an activity
// that it lacks is run, and an answer that is not asked for is passed over.
type trail struct{ upgrade.Trail }

type trailKey struct{}

// answer returns nil if the activity has to be run.
func (t *trail) answer(ctx workflow.Context, activity string) workflow.Future {
	i := slices.IndexFunc(t.Answers, func(answer upgrade.Answer) bool { return answer.Activity == activity })
	if i < 0 && (len(t.Answers) > 0 || !t.GivenBack) {
		return nil
	}
	answer := upgrade.Answer{Failure: &upgrade.Failure{Cause: upgrade.Overtaken, Message: "it was being given back when it was carried over"}}
	if i >= 0 {
		passedOver := t.Answers[:i]
		if !slices.ContainsFunc(passedOver, func(answer upgrade.Answer) bool { return answer.Commits }) { // or this is a new step, taken late
			passedOver = nil
		}
		answer, t.Answers = t.Answers[i], slices.Concat(passedOver, t.Answers[i+1:])
	}
	return answered(ctx, answer)
}
