package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// replace is UpgradeNode for a machine whose place another takes.
func replace(ctx workflow.Context, old *nodeUpgrade) (upgrade.NodeResult, error) {
	r := &replacement{old: old}
	old.undo = r.reinstate

	// Until the old machine is removed it can be given back, and its successor discarded.
	if err := inOrder(ctx, r.prepare, r.surge, r.takeOutOfService); err != nil || ctx.Err() != nil {
		return r.giveBack(ctx, err)
	}
	// From here it is seen through, whatever happens to the run.
	if err := old.do(uncancellable(ctx), "remove", nil, acts.RemoveMachine, old.cordoned.Before); err != nil {
		return r.notRemoved(ctx, err)
	}
	if !old.job.Node.Surge {
		if err := r.awaitSuccessor(uncancellable(ctx)); err != nil {
			return r.fail(ctx, err, true)
		}
	}
	// These gates only hold its slot, so a cancel or a skip cuts them short.
	err := r.awaitCluster(ctx)
	if err != nil && ctx.Err() == nil {
		return r.fail(ctx, err, false)
	}
	if r.next != nil {
		if err := r.next.afterHooks(ctx); err != nil {
			return r.fail(ctx, err, false)
		}
	}
	return r.finish(ctx, err == nil)
}

// replacement is the state of one replace.
type replacement struct {
	old         *nodeUpgrade
	predecessor activities.Predecessor
	successor   activities.Successor
	// next is the successor's node, if it has one. It goes through the gates of a node that was updated in place.
	next *nodeUpgrade
	// successorFailed means that the group's image is under suspicion.
	successorFailed bool
	rolledBack      bool
}

func (r *replacement) prepare(ctx workflow.Context) error {
	if err := r.old.do(ctx, "prepare group", &r.predecessor, acts.PrepareReplacement); err != nil {
		return notTheDrain(err)
	}
	return r.old.takeSmokeBaseline(ctx, r.predecessor.Node)
}

func (r *replacement) surge(ctx workflow.Context) error {
	if !r.old.job.Node.Surge {
		return nil
	}
	if err := r.old.do(ctx, "surge", nil, acts.Surge); err != nil {
		return err
	}
	r.old.underWay()
	err := r.awaitSuccessor(ctx)
	r.successorFailed = err != nil && ctx.Err() == nil
	r.old.job.Surplus = r.successor.ID == ""
	return err
}

func (r *replacement) awaitSuccessor(ctx workflow.Context) error {
	if err := r.old.do(ctx, "wait for successor", &r.successor, acts.AwaitSuccessor); err != nil || r.successor.Node == "" {
		return notTheDrain(err)
	}
	r.next = &nodeUpgrade{job: r.old.job, policy: r.old.policy, smokeLevel: r.old.smokeLevel, trace: r.old.trace}
	r.next.job.Node.Name = r.successor.Node
	r.next.cordoned.Before.Traits = r.predecessor.Traits
	err := inOrder(ctx, r.next.awaitUsable, r.next.awaitStable, r.next.smokeTest)
	if causeOf(err) == upgrade.NodeGone { // it is the successor that went, which is no reason to go on
		return withCause(err, upgrade.UpdateFailed)
	}
	return notTheDrain(err)
}

func (r *replacement) takeOutOfService(ctx workflow.Context) error {
	withdraw := func(ctx workflow.Context) error {
		return notTheDrain(r.old.do(ctx, "leave load balancers", nil, acts.Withdraw))
	}
	confirm := func(ctx workflow.Context) error {
		return notTheDrain(r.old.do(ctx, "remove", nil, acts.BeginRemoval, r.successor.ID))
	}

	var err error
	if r.predecessor.Node == "" {
		err = inOrder(ctx, withdraw, confirm)
	} else {
		r.old.job.Node.Name = r.predecessor.Node // it may have joined since it was picked
		err = inOrder(ctx, r.old.cordon, withdraw, r.old.drain, confirm)
	}
	if causeOf(err) == upgrade.NodeGone && r.old.job.Node.Surge {
		return nil // its successor is there already
	}
	return err
}

func (r *replacement) awaitCluster(ctx workflow.Context) error {
	if r.next == nil {
		return nil
	}
	r.next.cordoned.Before.Displaced = r.old.cordoned.Before.Displaced
	return inOrder(ctx, func(ctx workflow.Context) error { return r.next.awaitWorkloadsOf(ctx, r.old) }, r.next.validate)
}

// notTheDrain keeps a wait that timed out from passing for a drain that did, which would only put the machine off.
func notTheDrain(err error) error {
	if causeOf(err) == upgrade.TimedOut {
		return withCause(err, upgrade.UpdateFailed)
	}
	return err
}
