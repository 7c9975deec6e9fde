package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// giveBack ends a replacement whose old machine stays.
func (r *replacement) giveBack(ctx workflow.Context, why error) (upgrade.NodeResult, error) {
	result, err := r.old.giveBack(ctx, why)
	if ctx.Err() != nil {
		return result, err
	}
	return result, r.withRollBack(err)
}

// reinstate rolls the image back first, so that nothing launches from it meanwhile.
func (r *replacement) reinstate(ctx workflow.Context) error {
	if r.successorFailed {
		if err := r.old.do(ctx, "roll back", &r.rolledBack, acts.RollBack, false); err != nil {
			return err
		}
	}
	return r.old.do(ctx, "give back", nil, acts.Reinstate)
}

// notRemoved ends a replacement whose old machine did not go. One that may be on its way keeps its cordon.
func (r *replacement) notRemoved(ctx workflow.Context, why error) (upgrade.NodeResult, error) {
	switch cause := causeOf(why); {
	case cause != upgrade.TimedOut && cause != "":
		return r.giveBack(ctx, why)
	case r.predecessor.Node == "":
		return r.old.result, r.old.failure(why)
	}
	return r.old.markBroken(ctx, why, true)
}

// fail ends a replacement whose old machine is gone, and whose successor did not pass.
func (r *replacement) fail(ctx workflow.Context, why error, atFault bool) (upgrade.NodeResult, error) {
	failure := r.old.failure(why)
	if r.next != nil {
		_, _ = r.next.markBroken(ctx, why, atFault) // it returns the same failure
	}
	if err := r.old.do(uncancellable(ctx), "roll back", &r.rolledBack, acts.RollBack, true); err != nil {
		return r.old.result, withCause(fmt.Errorf("%s; then rolling back: %s", describe(failure), describe(err)), upgrade.RolledBack)
	}
	return r.old.result, r.withRollBack(failure)
}

func (r *replacement) withRollBack(failure error) error {
	if failure == nil || !r.rolledBack {
		return failure
	}
	return withCause(fmt.Errorf("%s; its group launches the old image again", describe(failure)), upgrade.RolledBack)
}

func (r *replacement) finish(ctx workflow.Context, passed bool) (upgrade.NodeResult, error) {
	if r.successor == (activities.Successor{}) {
		r.old.note("removed, and its group wants no other in its place")
		return r.old.rest(ctx)
	}
	if err := r.old.do(uncancellable(ctx), "finish", nil, acts.FinishReplacement, r.successor.ID, passed); err != nil {
		return r.old.result, r.old.failure(err)
	}
	r.old.note("replaced by %s", cmp.Or(r.successor.Node, r.successor.ID))
	if r.next == nil {
		return r.old.rest(ctx)
	}
	return r.next.finish(ctx, passed)
}
