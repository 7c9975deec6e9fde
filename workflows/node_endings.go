package workflows

import (
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// giveBack ends a node whose machine was not touched.
func (n *nodeUpgrade) giveBack(ctx workflow.Context, why error) (upgrade.NodeResult, error) {
	failure := n.failure(why)
	tryLater := isStuck(why) && !n.job.Node.Deferred && ctx.Err() == nil
	if err := n.do(uncancellable(ctx), "give back", nil, acts.GiveBack, tryLater); err != nil && causeOf(err) != upgrade.NodeGone {
		return n.result, n.failure(err)
	}
	if n.undo != nil {
		if err := n.undo(uncancellable(ctx)); err != nil {
			return n.result, n.failure(err)
		}
	}
	switch cause := causeOf(why); {
	case ctx.Err() != nil:
		return n.result, ctx.Err()
	case cause == upgrade.Overtaken:
		n.note("not started: %s", describe(why))
		return n.result, nil
	case cause == upgrade.NodeGone:
		n.note("gone before its update: %s", describe(why))
	case tryLater:
		n.note("given back, to be tried again after the others: %s", describe(why))
	default:
		return n.result, failure
	}
	// Some of its pods may have been evicted, and the slot is not free until they are back.
	return n.result, n.failure(n.awaitWorkloads(ctx))
}

// markBroken ends a node whose update began and which did not pass its gates.
func (n *nodeUpgrade) markBroken(ctx workflow.Context, why error, atFault bool) (upgrade.NodeResult, error) {
	failure := n.failure(why)
	breakage := activities.Breakage{Reason: n.step + ": " + describe(why), AtFault: atFault}
	if err := n.do(uncancellable(ctx), "mark broken", nil, acts.MarkBroken, n.cordoned.Before, breakage); err != nil {
		workflow.GetLogger(ctx).Warn("the node could not be marked as broken", "error", describe(err))
	}
	return n.result, failure
}

// finish ends a node that is upgraded and in service.
func (n *nodeUpgrade) finish(ctx workflow.Context, passed bool) (upgrade.NodeResult, error) {
	n.result.Unproven = !passed
	if err := n.do(uncancellable(ctx), "finish", nil, acts.Finish, passed); err != nil && causeOf(err) != upgrade.NodeGone {
		return n.result, n.failure(err)
	}
	return n.rest(ctx)
}

// rest holds an upgraded machine's slot for its role's interval.
func (n *nodeUpgrade) rest(ctx workflow.Context) (upgrade.NodeResult, error) {
	n.result.Upgraded = true
	_ = n.sleep(ctx, "finish", "the interval", n.policy.Interval(n.job.Node.Role)) // a cancel only cuts it short
	return n.result, nil
}

// failure makes an error of the current step into one sentence, keeping its cause.
func (n *nodeUpgrade) failure(err error) error {
	if err == nil || temporal.IsCanceledError(err) {
		return err
	}
	return temporal.NewNonRetryableApplicationError(fmt.Sprintf("%s: %s", n.step, describe(err)), string(causeOf(err)), nil)
}

// isStuck reports whether a drain could not finish, as against being called off.
func isStuck(err error) bool {
	return causeOf(err) == upgrade.Undrainable || causeOf(err) == upgrade.TimedOut
}
