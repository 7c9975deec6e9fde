package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// signalYield tells a node's workflow not to wait at a custom gate any longer.
const signalYield = "yield"

func (n *nodeUpgrade) awaitGates(ctx workflow.Context) error {
	if !n.job.Run.Features.Gates {
		return nil
	}
	defer n.begin(ctx, "custom gates")()
	signals := inboxOf(ctx)
	mayWait := signals.empty()
	answer, err := unlessInterrupted(ctx, func() bool { return mayWait && !signals.empty() }, acts.AwaitGates, n.job, mayWait)
	switch {
	case err != nil:
		return err
	case answer == nil:
		return temporal.NewNonRetryableApplicationError("the run came to rest while it was waiting at a gate", string(upgrade.Overtaken), nil)
	}
	return answer.Get(ctx, nil)
}

func (n *nodeUpgrade) beforeHooks(ctx workflow.Context) error {
	return n.hooks(ctx, upgrade.BeforeNode)
}

// afterHooks also run after a cancel, since they may undo what the hooks before did.
func (n *nodeUpgrade) afterHooks(ctx workflow.Context) error {
	if err := n.hooks(uncancellable(ctx), upgrade.AfterNode); causeOf(err) != upgrade.NodeGone {
		return err
	}
	return nil
}

// hooks lets one that has begun run to its end.
func (n *nodeUpgrade) hooks(ctx workflow.Context, point upgrade.HookPoint) error {
	for _, hook := range n.job.Run.Features.HooksAt(point) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := n.do(uncancellable(ctx), "hook", nil, acts.RunNodeHook, hook); err != nil {
			return err
		}
		n.underWay()
	}
	return nil
}

// underWay lets a node finish what it has begun, although its window closes.
func (n *nodeUpgrade) underWay() { n.job.StartBy = time.Time{} }
