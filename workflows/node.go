package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/upgrade"
)

// signalYield tells a node's workflow not to wait at a custom gate any longer.
const signalYield = "yield"

// UpgradeNode upgrades one machine, in place or by replacing it.
func UpgradeNode(ctx workflow.Context, job upgrade.NodeJob) (result upgrade.NodeResult, err error) {
	n := &nodeUpgrade{job: job, trace: &trace{}}
	if err := workflow.SetQueryHandler(ctx, upgrade.QueryStatus, n.status); err != nil {
		return result, err
	}
	if ctx, err = n.recall(ctx); err != nil {
		return result, err
	}
	if job.Node.ID == "" {
		err = n.updateInPlace(ctx)
	} else {
		err = replace(ctx, n)
	}
	switch {
	case err == nil:
		return n.result, nil
	case temporal.IsCanceledError(err):
		return n.result, temporal.NewCanceledError(n.result)
	}
	return n.result, temporal.NewNonRetryableApplicationError(describe(err), string(causeOf(err)), nil, n.result)
}

func (n *nodeUpgrade) updateInPlace(ctx workflow.Context) error {
	// Until the machine is touched, the node can be given back as it was.
	ownBaseline := func(ctx workflow.Context) error { return n.takeSmokeBaseline(ctx, n.job.Node.Name) }
	reversible := n.reversible(ctx)
	if err := inOrder(reversible, ownBaseline, n.cordon, n.drain, n.beginUpdate, hearOrders); err != nil || reversible.Err() != nil {
		return n.giveBack(ctx, err)
	}
	// From here it is seen through, whatever happens to the run.
	if err := inOrder(uncancellable(ctx), n.update, n.awaitReady, n.awaitUsable, n.noteChanges, n.awaitStable, n.smokeTest, n.uncordon); err != nil {
		if !n.touched {
			return n.giveBack(ctx, err)
		}
		return n.markBroken(ctx, err, true)
	}
	// It is back in service. These gates only keep its slot, so a cancel or a skip cuts them short.
	err := inOrder(ctx, n.awaitWorkloadsOf(n), n.validate)
	if err != nil && ctx.Err() == nil && causeOf(err) != upgrade.NodeGone {
		return n.markBroken(ctx, err, false)
	}
	if err := n.afterHooks(ctx); err != nil {
		defer func() { n.result.Unfit = false }() // the node itself has passed
		return n.markBroken(ctx, err, false)
	}
	return n.finish(ctx, err == nil)
}

// nodeUpgrade is the state of one UpgradeNode run.
type nodeUpgrade struct {
	job      upgrade.NodeJob
	cordoned activities.Cordoned
	began    gate.Vitals
	usable   activities.Usable
	// smokeLevel is what its smoke test must reach.
	smokeLevel upgrade.SmokeLevel
	// touched is set once the provider may have been called.
	touched bool
	// undo is what giving the machine back takes, besides its cordon.
	undo step
	*trace
}

// trace is what a turn has to say for itself, and what it did before it was carried over. A successor shares it.
type trace struct {
	step, wait string
	result     upgrade.NodeResult
	earlier    trail
}

// recall returns the context in which activities are answered from the turn's trail, if it has one.
func (n *nodeUpgrade) recall(ctx workflow.Context) (_ workflow.Context, err error) {
	if n.earlier.Trail = n.job.Trail; n.job.From != "" {
		n.earlier.Trail, err = ask(patient(uncancellable(ctx)), acts.RecallNode, n.job)
	}
	n.job.Trail = upgrade.Trail{} // every activity gets the job
	ctx, cancel := workflow.WithCancel(workflow.WithValue(ctx, trailKey{}, &n.earlier))
	if n.job.Cancelled || n.earlier.Cancelled && workflow.GetInfo(ctx).ContinuedExecutionRunID != "" { // a parent that has started it anew says so itself
		cancel()
	}
	return ctx, err
}

// reversible is the context of the steps before the machine is touched. No cancel reaches those that are long past.
func (n *nodeUpgrade) reversible(ctx workflow.Context) workflow.Context {
	if n.earlier.Committed {
		return uncancellable(ctx)
	}
	return ctx
}

// begin enters a step, and returns what notes the time that it took.
func (n *nodeUpgrade) begin(ctx workflow.Context, step string) (end func()) {
	n.step, n.job.Run.Policy = step, n.policy(ctx)
	began := workflow.Now(ctx)
	return func() { n.result.Steps.Add(step, workflow.Now(ctx).Sub(began)) }
}

func (t *trace) note(format string, args ...any) {
	t.result.Notes = append(t.result.Notes, fmt.Sprintf(format, args...))
}

func (n *nodeUpgrade) status() (upgrade.NodeStatus, error) {
	node := n.job.Node
	return upgrade.NodeStatus{Name: node.Name, Pool: node.Pool, Role: node.Role, Step: n.step, Wait: upgrade.Wait{WaitingFor: n.wait}}, nil
}

// takeSmokeBaseline notes what the named node can do, if this is one of the machines that get a smoke test of their own.
func (n *nodeUpgrade) takeSmokeBaseline(ctx workflow.Context, name string) (err error) {
	node := n.job.Node
	if !n.job.Run.Policy.SmokeTest.Enabled || name == "" || !node.Canary && !node.Broken && node.Role != upgrade.ControlPlane {
		return nil
	}
	defer n.begin(ctx, "smoke baseline")()
	n.smokeLevel, err = askWith(patient(ctx), acts.NodeSmokeBaseline, n.job, name)
	return err
}

func (n *nodeUpgrade) awaitGates(ctx workflow.Context) error {
	if !n.job.Run.Features.Gates {
		return nil
	}
	defer n.begin(ctx, "custom gates")()
	signals := inboxOf(ctx)
	mayWait := !signals.has(signalYield)
	ended, err := unlessInterrupted(ctx, func() bool { return mayWait && signals.has(signalYield) }, func(ctx workflow.Context) error {
		return doWith(ctx, acts.AwaitGates, n.job, mayWait)
	})
	if !ended && err == nil {
		return asError(&upgrade.Failure{Cause: upgrade.Overtaken, Message: "the run came to rest while it was waiting at a gate"})
	}
	return err
}

// hooks lets one that has begun run to its end.
func (n *nodeUpgrade) hooks(ctx workflow.Context, point upgrade.HookPoint) error {
	for _, hook := range n.job.Run.Features.HooksAt(point) {
		if err := ctx.Err(); err != nil {
			return err
		}
		end := n.begin(ctx, "hook")
		err := doWith(patient(uncancellable(ctx)), acts.RunNodeHook, n.job, hook)
		if end(); err != nil {
			return err
		}
		n.underWay()
	}
	return nil
}

// afterHooks also run after a cancel, since they may undo what the hooks before did.
func (n *nodeUpgrade) afterHooks(ctx workflow.Context) error {
	if err := n.hooks(uncancellable(ctx), upgrade.AfterNode); causeOf(err) != upgrade.NodeGone {
		return err
	}
	return nil
}

// underWay lets a node finish what it has begun, although its window closes.
func (n *nodeUpgrade) underWay() { n.job.StartBy = time.Time{} }

func (n *nodeUpgrade) cordon(ctx workflow.Context) (err error) {
	if err := n.awaitGates(ctx); err != nil {
		return err
	}
	if err := n.hooks(ctx, upgrade.BeforeNode); err != nil {
		return err
	}
	defer n.begin(ctx, "cordon")()
	n.cordoned, err = ask(atOnce(patient(ctx)), acts.Cordon, n.job)
	n.result.Warnings = append(n.result.Warnings, n.cordoned.Warnings...)
	return err
}

func (n *nodeUpgrade) drain(ctx workflow.Context) error {
	if n.job.Run.Policy.Drain.CordonOnly {
		return nil
	}
	defer n.begin(ctx, "drain")()
	var notes []string
	err := n.within(ctx, drainTimeout, func(ctx workflow.Context) (err error) {
		notes, err = drain(ctx, n.job, n.cordoned)
		return err
	})
	n.result.Notes, n.result.DrainTimedOut = append(n.result.Notes, notes...), causeOf(err) == upgrade.TimedOut
	if isStuck(err) && !n.job.Run.Policy.FailOnDrainError {
		n.note("not drained, and that was waived: %s", describe(err))
	} else if err != nil {
		return err
	}
	return n.sleep(ctx, "the post-drain delay", func(p upgrade.Policy) upgrade.Duration { return p.PostDrainDelay })
}

func drain(ctx workflow.Context, job upgrade.NodeJob, cordoned activities.Cordoned) (notes []string, err error) {
	if len(job.Run.Policy.Drain.WaitFor.Selectors) > 0 {
		if err := doWith(ctx, acts.AwaitPods, job, cordoned); err != nil {
			return nil, err
		}
	}
	if cordoned.Empty {
		ctx = atOnce(ctx)
	}
	return askWith(ctx, acts.Drain, job, cordoned)
}

func (n *nodeUpgrade) beginUpdate(ctx workflow.Context) (err error) {
	defer n.begin(ctx, "update")()
	n.began, err = askWith(atOnce(patient(ctx)), acts.BeginUpdate, n.job, n.cordoned.Before)
	return err
}

func (n *nodeUpgrade) update(ctx workflow.Context) error {
	defer n.begin(ctx, "update")()
	return atMostTwice(func(attempt int) error {
		err := doWith(providerCall(ctx, n.job.Run.Provider.UpdateTimeout), acts.UpdateMachine, n.job, activities.UpdateCall{Before: n.cordoned.Before, Attempt: attempt})
		n.touched = n.touched || !slices.Contains([]upgrade.Cause{upgrade.NodeGone, upgrade.Undrainable, upgrade.Overtaken}, causeOf(err))
		if temporal.IsTimeoutError(err) {
			n.note("the worker died, or lost touch with Temporal, during its update")
		}
		return err
	}, func() error { return doWith(patient(ctx), acts.AwaitInterruptedUpdate, n.job, n.began) })
}

func (n *nodeUpgrade) awaitReady(ctx workflow.Context) error {
	defer n.begin(ctx, "wait ready")()
	return n.within(ctx, readyTimeout, func(ctx workflow.Context) error { return doWith(atOnce(ctx), acts.AwaitReady, n.job, n.began) })
}

func (n *nodeUpgrade) awaitUsable(ctx workflow.Context) (err error) {
	defer n.begin(ctx, "wait ready")()
	err = n.within(ctx, readyTimeout, func(ctx workflow.Context) (err error) {
		n.usable, err = askWith(atOnce(ctx), acts.AwaitUsable, n.job, n.cordoned.Before.Traits)
		return err
	})
	if len(n.usable.Lost) > 0 {
		n.note("lost or changed in the update, though no pod or volume depends on it: %s", strings.Join(n.usable.Lost, ", "))
	}
	return err
}

// noteChanges is for a run whose target does not say what a node has been given.
func (n *nodeUpgrade) noteChanges(workflow.Context) error {
	if n.job.Run.Kind == upgrade.KindUpgrade {
		return nil
	}
	changes := n.usable.Vitals.ChangedSince(n.began)
	if n.usable.Installed != "" {
		changes = append(changes, n.usable.Installed)
	}
	if n.job.Node.ID == "" && n.usable.Vitals.BootID != n.began.BootID {
		changes = append(changes, "a reboot")
	}
	n.note("changed: %s", cmp.Or(strings.Join(changes, "; "), "nothing that the node reports"))
	return nil
}

func (n *nodeUpgrade) awaitStable(ctx workflow.Context) error {
	if n.policy(ctx).StabilityPeriod == 0 {
		return nil
	}
	defer n.begin(ctx, "stabilise")()
	if err := n.sleep(ctx, "the stability period", func(p upgrade.Policy) upgrade.Duration { return p.StabilityPeriod }); err != nil {
		return err
	}
	return n.within(ctx, readyTimeout, func(ctx workflow.Context) error {
		if err := doWith(ctx, acts.ConfirmStable, n.job, n.usable.Vitals); err != nil {
			return err
		}
		_, err := askWith(ctx, acts.AwaitUsable, n.job, n.cordoned.Before.Traits)
		return err
	})
}

func (n *nodeUpgrade) smokeTest(ctx workflow.Context) error {
	if n.smokeLevel == upgrade.Untested {
		return nil
	}
	defer n.begin(ctx, "smoke test")()
	tested, err := askWith(patient(ctx), acts.SmokeTestNode, n.job, n.smokeLevel)
	if tested.NotTested != "" {
		n.result.Warnings = append(n.result.Warnings, "the smoke test: "+tested.NotTested)
	}
	return err
}

func (n *nodeUpgrade) uncordon(ctx workflow.Context) error {
	defer n.begin(ctx, "uncordon")()
	return do(atOnce(patient(ctx)), acts.Uncordon, n.job)
}

func (n *nodeUpgrade) awaitWorkloadsOf(drained *nodeUpgrade) step {
	return func(ctx workflow.Context) (err error) {
		if displaced := drained.cordoned.Before.Displaced; len(displaced) > 0 {
			defer n.begin(ctx, "wait for workloads")()
			err = n.within(ctx, validationTimeout, func(ctx workflow.Context) (err error) {
				n.result.Dips, err = askWith(atOnce(ctx), acts.AwaitWorkloads, n.job, activities.Drained{Node: drained.job.Node.Name, Displaced: displaced})
				return err
			})
		}
		return n.unlessWaived(err)
	}
}

func (n *nodeUpgrade) validate(ctx workflow.Context) error {
	defer n.begin(ctx, "validate")()
	return n.unlessWaived(n.within(ctx, validationTimeout, func(ctx workflow.Context) error { return do(atOnce(ctx), acts.ValidateCluster, n.job) }))
}

func (n *nodeUpgrade) unlessWaived(err error) error {
	if causeOf(err) == upgrade.TimedOut && !n.job.Run.Policy.FailOnValidateError {
		n.note("the cluster does not validate, and that was waived: %s", describe(err))
		return nil
	}
	return err
}

// giveBack ends a node whose machine was not touched.
func (n *nodeUpgrade) giveBack(ctx workflow.Context, why error) error {
	failure, steady := n.failure(why), patient(uncancellable(ctx))
	tryLater := isStuck(why) && !n.job.Node.Deferred && ctx.Err() == nil
	n.earlier = trail{}
	end := n.begin(ctx, "give back")
	err := doWith(steady, acts.GiveBack, n.job, tryLater)
	if end(); err != nil && causeOf(err) != upgrade.NodeGone {
		return n.failure(err)
	}
	if n.undo != nil {
		if err := n.undo(steady); err != nil {
			return n.failure(err)
		}
	}
	switch cause := causeOf(why); {
	case ctx.Err() != nil:
		return ctx.Err()
	case cause == upgrade.Overtaken:
		n.note("not started: %s", describe(why))
		return nil
	case cause == upgrade.NodeGone:
		n.note("gone before its update: %s", describe(why))
	case tryLater:
		n.note("given back, to be tried again after the others: %s", describe(why))
	default:
		return failure
	}
	// Some of its pods may have been evicted, and the slot is not free until they are back.
	return n.failure(n.awaitWorkloadsOf(n)(ctx))
}

// markBroken ends a node whose update began and which did not pass its gates.
func (n *nodeUpgrade) markBroken(ctx workflow.Context, why error, atFault bool) error {
	n.result.Unfit = true
	failure, breakage := n.failure(why), activities.Breakage{Before: n.cordoned.Before, Reason: n.step + ": " + describe(why), AtFault: atFault}
	defer n.begin(ctx, "mark broken")()
	if err := doWith(patient(uncancellable(ctx)), acts.MarkBroken, n.job, breakage); err != nil {
		workflow.GetLogger(ctx).Warn("the node could not be marked as broken", "error", describe(err))
	}
	return failure
}

// finish ends a node that is upgraded and in service.
func (n *nodeUpgrade) finish(ctx workflow.Context, passed bool) error {
	defer n.begin(ctx, "finish")()
	n.result.Unproven = !passed
	if err := doWith(atOnce(patient(uncancellable(ctx))), acts.Finish, n.job, passed); err != nil && causeOf(err) != upgrade.NodeGone {
		return n.failure(err)
	}
	return n.rest(ctx)
}

// rest keeps an upgraded machine's slot for its role's interval.
func (n *nodeUpgrade) rest(ctx workflow.Context) error {
	n.result.Upgraded = true
	_ = n.sleep(ctx, "the interval", func(p upgrade.Policy) upgrade.Duration { return p.Interval(n.job.Node.Role) }) // a cancel only cuts it short
	return nil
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
