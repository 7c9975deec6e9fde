package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/upgrade"
)

// NodeResult is how a node that did not fail ended. One that was not upgraded says why in its notes, and is
// taken again if it still needs to be.
type NodeResult struct {
	Upgraded bool `json:"upgraded"`
	// Unproven means that it was upgraded, but its last gates were cut short.
	Unproven bool     `json:"unproven,omitempty"`
	Notes    []string `json:"notes,omitempty"`
}

// UpgradeNode upgrades one machine, in place or by replacing it.
func UpgradeNode(ctx workflow.Context, job activities.NodeJob) (NodeResult, error) {
	n := &nodeUpgrade{job: job, policy: job.Run.Policy, trace: &trace{}}
	if err := workflow.SetQueryHandler(ctx, upgrade.QueryStatus, n.status); err != nil {
		return NodeResult{}, err
	}
	if job.Node.ID != "" {
		return replace(ctx, n)
	}

	// Until the machine is touched, the node can be given back as it was.
	if err := inOrder(ctx, n.cordon, n.drain, n.beginUpdate); err != nil || ctx.Err() != nil {
		return n.giveBack(ctx, err)
	}
	// From here it is seen through, whatever happens to the run.
	if err := inOrder(uncancellable(ctx), n.update, n.awaitReady, n.awaitUsable, n.awaitStable, n.uncordon); err != nil {
		if !n.touched {
			return n.giveBack(ctx, err)
		}
		return n.markBroken(ctx, err, true)
	}
	// It is back in service. These gates only hold its slot, so a cancel or a skip cuts them short.
	err := inOrder(ctx, n.awaitWorkloads, n.validate)
	if err != nil && ctx.Err() == nil && causeOf(err) != upgrade.NodeGone {
		return n.markBroken(ctx, err, false)
	}
	return n.finish(ctx, err == nil)
}

// nodeUpgrade is the state of one UpgradeNode run.
type nodeUpgrade struct {
	job      activities.NodeJob
	policy   upgrade.Policy
	cordoned activities.Cordoned
	began    gate.Vitals
	usable   activities.Usable
	// touched is set once the provider may have been called.
	touched bool
	// undo is what giving the machine back takes, besides its cordon.
	undo func(workflow.Context) error
	*trace
}

// trace is what the workflow has to say for itself.
type trace struct {
	step   string
	wait   string
	result NodeResult
}

func (n *nodeUpgrade) cordon(ctx workflow.Context) error {
	return n.do(ctx, "cordon", &n.cordoned, acts.Cordon)
}

func (n *nodeUpgrade) drain(ctx workflow.Context) (err error) {
	if n.policy.Drain.CordonOnly {
		return nil
	}
	if len(n.policy.Drain.WaitFor.Selectors) > 0 {
		err = n.do(ctx, "drain", nil, acts.AwaitPods, n.cordoned)
	}
	if err == nil {
		err = n.do(ctx, "drain", &n.result.Notes, acts.Drain, n.cordoned)
	}
	if isStuck(err) && !n.policy.FailOnDrainError {
		n.note("not drained, and that was waived: %s", describe(err))
	} else if err != nil {
		return err
	}
	return n.sleep(ctx, "drain", "the post-drain delay", n.policy.PostDrainDelay)
}

func (n *nodeUpgrade) beginUpdate(ctx workflow.Context) error {
	return n.do(ctx, "update", &n.began, acts.BeginUpdate, n.cordoned.Before)
}

func (n *nodeUpgrade) update(ctx workflow.Context) error {
	call := func(attempt int) error {
		options := providerCall(ctx, n.job.Run.Provider.UpdateTimeout)
		err := workflow.ExecuteActivity(options, acts.UpdateMachine, n.job, n.cordoned.Before, attempt).Get(ctx, nil)
		calledOff := causeOf(err) == upgrade.NodeGone || causeOf(err) == upgrade.Undrainable
		n.touched = n.touched || !calledOff
		if temporal.IsTimeoutError(err) {
			n.note("the worker died, or lost touch with Temporal, during its update")
		}
		return err
	}
	if n.job.Run.Provider.Attaches {
		return untilAnswered(call)
	}
	return atMostTwice(call, func() error { return n.do(ctx, "update", nil, acts.AwaitInterruptedUpdate, n.began) })
}

func (n *nodeUpgrade) awaitReady(ctx workflow.Context) error {
	return n.do(ctx, "wait ready", nil, acts.AwaitReady, n.began)
}

func (n *nodeUpgrade) awaitUsable(ctx workflow.Context) error {
	err := n.do(ctx, "wait ready", &n.usable, acts.AwaitUsable, n.cordoned.Before.Traits)
	if len(n.usable.Lost) > 0 {
		n.note("lost or changed in the update, though no pod or volume depends on it: %s", strings.Join(n.usable.Lost, ", "))
	}
	return err
}

func (n *nodeUpgrade) awaitStable(ctx workflow.Context) error {
	if n.policy.StabilityPeriod == 0 {
		return nil
	}
	if err := n.sleep(ctx, "stabilise", "the stability period", n.policy.StabilityPeriod); err != nil {
		return err
	}
	if err := n.do(ctx, "stabilise", nil, acts.ConfirmStable, n.usable.Vitals); err != nil {
		return err
	}
	return n.do(ctx, "stabilise", nil, acts.AwaitUsable, n.cordoned.Before.Traits)
}

func (n *nodeUpgrade) uncordon(ctx workflow.Context) error {
	return n.do(ctx, "uncordon", nil, acts.Uncordon)
}

func (n *nodeUpgrade) awaitWorkloads(ctx workflow.Context) error {
	if len(n.cordoned.Before.Displaced) == 0 {
		return nil
	}
	return n.unlessWaived(n.do(ctx, "wait for workloads", nil, acts.AwaitWorkloads, n.cordoned.Before.Displaced))
}

func (n *nodeUpgrade) validate(ctx workflow.Context) error {
	return n.unlessWaived(n.do(ctx, "validate", nil, acts.ValidateCluster))
}

func (n *nodeUpgrade) unlessWaived(err error) error {
	if causeOf(err) == upgrade.TimedOut && !n.policy.FailOnValidateError {
		n.note("the cluster does not validate, and that was waived: %s", describe(err))
		return nil
	}
	return err
}

// do runs one of the node's activities, each of which takes the job first.
func (n *nodeUpgrade) do(ctx workflow.Context, step string, result, activity any, args ...any) error {
	n.step = step
	return workflow.ExecuteActivity(patient(ctx), activity, append([]any{n.job}, args...)...).Get(ctx, result)
}

func (n *nodeUpgrade) sleep(ctx workflow.Context, step, name string, duration upgrade.Duration) error {
	if duration == 0 {
		return nil
	}
	n.step, n.wait = step, fmt.Sprintf("%s of %s", name, duration)
	defer func() { n.wait = "" }()
	return workflow.NewTimerWithOptions(ctx, duration.Std(), workflow.TimerOptions{Summary: name}).Get(ctx, nil)
}

func (n *nodeUpgrade) note(format string, args ...any) {
	n.result.Notes = append(n.result.Notes, fmt.Sprintf(format, args...))
}

func (n *nodeUpgrade) status() (upgrade.NodeStatus, error) {
	node := n.job.Node
	return upgrade.NodeStatus{Name: node.Name, Pool: node.Pool, Role: node.Role, Step: n.step, Wait: upgrade.Wait{WaitingFor: n.wait}}, nil
}

func inOrder(ctx workflow.Context, steps ...func(workflow.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
