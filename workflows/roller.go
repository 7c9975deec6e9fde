package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/engine/progress"
	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/upgrade"
)

const (
	// maxStarts keeps a workflow task small: each child's input holds the whole Run.
	maxStarts = 50
	// With more than manyInFlight nodes in flight, changes gather for gatherPerNode each before the next decision.
	manyInFlight  = 25
	gatherPerNode = 10 * time.Millisecond
)

var errNodesFailed = errors.New("too many nodes failed")

// roller keeps the slots full. It holds no list of nodes: whenever something has changed, it asks the live cluster
// what may start now.
type roller struct {
	shared
	*progress.Roll
	controls *controls
	permit   *permit
	checks   *checks

	children []*child
	// ended counts the children that have closed.
	ended          int
	firstGatesOpen bool
}

// child is the workflow of a node in flight.
type child struct {
	node   string
	future workflow.ChildWorkflowFuture
	// cancel is nil once it has been called. Yielded is set once it has been told not to wait at a gate.
	cancel  workflow.CancelFunc
	yielded bool
	// sets counts the changes to the run's settings that it knows of.
	sets int
}

func (r *roller) changes() int { return r.permit.changes() + r.ended }

func (r *roller) idle() bool { return len(r.children) == 0 }

func (r *roller) mustFail() bool { return r.MustFail(r.run.Policy) }

func (r *roller) state() schedule.State { return r.ForScheduler(&r.controls.Orders, r.checklist.Phase) }

// roll goes on until no node of the phase is left.
func (r *roller) roll(ctx workflow.Context) error { return r.withChildren(ctx, r.keepSlotsFull) }

// seeThrough takes up the turns that were in flight when the run was carried over, and waits for their end.
func (r *roller) seeThrough(ctx workflow.Context) error {
	return r.withChildren(ctx, func(ctx workflow.Context) error {
		r.startAgain(ctx, r.controls.Cancelled != nil)
		if err := workflow.Await(ctx, func() bool { return r.idle() || r.mustFail() }); err != nil || !r.mustFail() {
			return err
		}
		return errNodesFailed
	})
}

// windDown is seeThrough for a run that had stopped: those that can be are given back.
func (r *roller) windDown(ctx workflow.Context) {
	_ = r.withChildren(ctx, func(ctx workflow.Context) error { // no cancel reaches its wait
		r.startAgain(ctx, true)
		return nil
	})
}

func (r *roller) startAgain(ctx workflow.Context, cancelled bool) {
	for i, turn := range slices.Clone(r.InFlight) {
		if i%maxStarts == 0 {
			_ = workflow.Await(uncancellable(ctx), r.childrenStarted) // even a cancel has to reach every one
		}
		r.start(ctx, turn, cancelled || r.mustFail() || r.controls.Skips(turn.Node.Name))
	}
}

// withChildren returns only once every child that the step has started has closed.
func (r *roller) withChildren(ctx workflow.Context, start step) error {
	over := false
	minder := inBackground(uncancellable(ctx), func(ctx workflow.Context) error { return r.mindChildren(ctx, func() bool { return over }) })
	err := start(ctx)
	if stop := stopOf(err); stop.Reason != "" && !r.idle() { // they may take long, and a carry-over must not forget it
		r.journal.stop(ctx, stop)
	}
	over = true
	return cmp.Or(err, minder.wait(ctx))
}

// mindChildren takes note of each child that closes, and tells the others what concerns them. It is one coroutine for
// them all, because the SDK wakes every coroutine at every event, and with hundreds a replay takes minutes.
func (r *roller) mindChildren(ctx workflow.Context, over func() bool) error {
	mustCancel := func(c *child) bool {
		return c.cancel != nil && (over() || r.controls.Cancelled != nil || r.controls.Skips(c.node))
	}
	// None that still waits at a custom gate may be cordoned hours later.
	mustYield := func(c *child) bool { return r.run.Features.Gates && !c.yielded && r.permit.shut(ctx) }
	mustHear := func(c *child) bool { return c.sets != r.controls.sets }
	next := func() int {
		return slices.IndexFunc(r.children, func(c *child) bool { return c.future.IsReady() || mustCancel(c) || mustYield(c) || mustHear(c) })
	}
	for {
		if err := workflow.Await(ctx, func() bool { return over() && r.idle() || next() >= 0 }); err != nil || r.idle() {
			return err
		}
		switch i := next(); {
		case r.children[i].future.IsReady():
			end := r.children[i].end(ctx)
			r.children, r.ended = slices.Delete(r.children, i, i+1), r.ended+1
			r.collect(ctx, end, over())
		case mustCancel(r.children[i]):
			r.children[i].cancel()
			r.children[i].cancel = nil
		case mustHear(r.children[i]):
			c := r.children[i]
			c.sets = r.controls.sets
			workflow.Go(ctx, func(ctx workflow.Context) {
				c.future.SignalChildWorkflow(ctx, upgrade.SignalSettings, r.controls.Settings)
			})
		default:
			c := r.children[i]
			c.yielded = true
			workflow.Go(ctx, func(ctx workflow.Context) { c.future.SignalChildWorkflow(ctx, signalYield, nil) })
		}
	}
}

func (r *roller) keepSlotsFull(ctx workflow.Context) (err error) {
	left := r.Pending // as far as the last look knew
	for err == nil {
		seen, heard := r.changes(), r.controls.heard
		changed := func() bool { return r.changes() != seen }

		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case r.mustFail():
			return errNodesFailed
		case r.idle() && r.permit.historyFull(ctx):
			return r.permit.handOver(ctx)
		case r.idle() && r.controls.IsPaused():
			err = r.permit.sitOutPause(ctx)
		case r.idle() && r.permit.shut(ctx) && left > 0:
			err = r.permit.await(ctx)
		case !r.idle() && r.permit.calendar.outdated(): // a new freeze also holds a node that waits at a gate
			err = r.permit.calendar.refresh(ctx)
		case !r.idle() && r.permit.shut(ctx):
			err = workflow.Await(ctx, changed)
		default:
			var again bool
			if left, again, err = r.fillSlots(ctx, changed); err != nil || again {
				break
			}
			if left == 0 && r.idle() && !changed() {
				return nil
			}
			if err = workflow.Await(ctx, changed); err == nil {
				err = r.gatherChanges(ctx, heard)
			}
		}
	}
	return err
}

// gatherChanges makes many slots cost a few decisions for each wave of nodes, and not one for each node.
func (r *roller) gatherChanges(ctx workflow.Context, heard int) error {
	if len(r.children) <= manyInFlight {
		return nil
	}
	until := workflow.Now(ctx).Add(time.Duration(len(r.children)) * gatherPerNode)
	return sleepUntil(ctx, until, "more nodes to finish", func() bool { return r.controls.heard != heard || r.idle() || r.mustFail() })
}

// fillSlots starts what may start now. It says how many nodes of the phase are left to start, and whether it has to
// be called again, because it came to no decision or started only a part of one.
func (r *roller) fillSlots(ctx workflow.Context, changed func() bool) (left int, again bool, err error) {
	state, sets := r.state(), r.controls.sets
	// With nothing in flight the activity may wait for a long time, and only a signal or the calendar counts as a change.
	var next activities.Next
	decided, err := unlessInterrupted(ctx, func() bool { return len(state.InFlight) == 0 && changed() }, func(ctx workflow.Context) (err error) {
		if r.run.Renewable == "" { // or it would ask this very workflow for its progress
			ctx = atOnce(ctx)
		}
		next, err = askWith(ctx, acts.NextMachines, *r.run, state)
		return cmp.Or(err, hearOrders(ctx))
	})
	if causeOf(err) == upgrade.TimedOut && r.run.Policy.OnFailure == upgrade.PauseRun {
		r.controls.change(ctx, upgrade.Origin{}, func() { r.controls.PauseForFailure("no node can start (" + describe(err) + ")") })
		return 1, true, nil
	} else if !decided || err != nil || sets != r.controls.sets {
		return 1, true, err
	}
	if r.controls.Settings.MaxUnavailable != nil {
		r.journal.status.Slots = next.Slots
	}
	left, r.Pending = next.Pending-next.Later, next.Pending+len(next.Start)

	// Taints go on first, so that the pods of the nodes about to start already avoid the others.
	if next.Taint && !r.permit.shut(ctx) {
		if err := doWith(patient(ctx), acts.TaintOutdated, *r.run, state); err != nil {
			return 0, false, err
		}
	}
	if len(next.Start) == 0 && len(next.Untested) > 0 && !changed() { // no child's end would tell of it
		ended, err := unlessInterrupted(ctx, changed, func(ctx workflow.Context) error { return doWith(ctx, acts.AwaitFirstWorkload, *r.run, state) })
		if ended { // however it did, the next decision says what that means
			err = nil
		}
		return left, true, err
	}
	if len(next.Start) == 0 {
		return left, false, workflow.Await(ctx, r.controls.caughtUp)
	}
	if asked, err := r.awaitFirstGates(ctx, next.Start[0]); asked {
		return left + len(next.Start), true, err
	}
	if now, err := r.permit.mayStart(ctx); !now || r.TooManyFailures(r.run.Policy) || sets != r.controls.sets {
		return left + len(next.Start), true, err
	}
	now := next.Start[:min(len(next.Start), maxStarts)]
	putOff := len(next.Start) - len(now)
	r.Pending = next.Pending + putOff
	for _, node := range now {
		if !r.controls.Skips(node.Name) {
			r.journal.event(ctx, "%s: started (%s)", node.Name, placeOf(node))
			r.start(ctx, progress.Turn{Node: node, DecidedAt: next.DecidedAt, StartBy: r.permit.calendar.Opening.Until}, false)
		}
	}
	if putOff > 0 {
		err = workflow.Await(ctx, r.childrenStarted)
	}
	return left + putOff, putOff > 0 || len(next.Untested) > 0, err
}

// awaitFirstGates has the run itself wait at its first node's gates, where the start deadline still applies.
// It reports whether it asked them, after which the decision to start that node is stale.
func (r *roller) awaitFirstGates(ctx workflow.Context, first upgrade.Start) (bool, error) {
	if !r.run.Features.Gates || !r.permit.deadline.applies() || r.firstGatesOpen || r.permit.shut(ctx) {
		return false, nil
	}
	r.journal.status.WaitingFor = "the gates of " + first.Name
	defer r.journal.clearWait()
	ended, err := unlessInterrupted(ctx, func() bool { return r.permit.shut(ctx) }, func(ctx workflow.Context) error {
		return doWith(ctx, acts.AwaitGates, upgrade.NodeJob{Run: r.run.For(first), Node: first}, true)
	})
	switch {
	case !ended:
		return true, err
	case causeOf(err) == upgrade.GateShut:
		return true, r.controls.stuck(ctx, err)
	}
	r.firstGatesOpen = true // any other error is for the node's own workflow to meet
	return true, nil
}

func (r *roller) start(ctx workflow.Context, turn progress.Turn, cancelled bool) {
	job := upgrade.NodeJob{Run: r.run.For(turn.Node), Node: turn.Node, DecidedAt: turn.DecidedAt, StartBy: turn.StartBy, From: turn.From, Trail: turn.Trail, Cancelled: cancelled, KnownAlerts: r.checks.Alerts}
	r.Begin(job, workflow.Now(ctx))
	ctx, cancel := workflow.WithCancel(asChild(uncancellable(ctx), upgrade.NodeWorkflowID(r.run.WorkflowID, job.Node.Name), nodeSummary(job)))
	r.children = append(r.children, &child{node: job.Node.Name, cancel: cancel, sets: r.controls.sets, future: workflow.ExecuteChildWorkflow(ctx, UpgradeNode, job)})
}

// childrenStarted reports whether Temporal has started every child. Each start takes the parent's lock, so hundreds
// that are asked for at once only time each other out.
func (r *roller) childrenStarted() bool {
	return !slices.ContainsFunc(r.children, func(c *child) bool { return !c.future.GetChildWorkflowExecution().IsReady() })
}

func (c *child) end(ctx workflow.Context) upgrade.NodeEnd {
	end := upgrade.NodeEnd{Node: c.node}
	err := c.future.Get(ctx, &end.Result)
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		_, end.Cancelled = cancelled.Details(&end.Result), true
	} else if err != nil {
		end.Failure = &upgrade.Failure{Cause: causeOf(err), Message: describe(err)}
	}
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		_ = failed.Details(&end.Result) // one that did not fail by itself has none
	}
	return end
}

// collect takes note of how a child ended.
func (r *roller) collect(ctx workflow.Context, end upgrade.NodeEnd, stopping bool) {
	stopping = stopping || r.controls.Cancelled != nil
	turn, status := r.End(end, &r.controls.Orders, r.run.Policy), &r.journal.status
	status.Count(turn.Node, end.Result, workflow.Now(ctx).Sub(turn.StartedAt))
	for _, note := range end.Result.Notes {
		r.journal.event(ctx, "%s: %s", end.Node, note)
	}
	r.journal.warn(ctx, end.Result.Warnings...)
	switch {
	case end.Cancelled:
		if r.journal.event(ctx, "%s: given back, not updated", end.Node); stopping {
			r.Pending++
		}
	case end.Failure != nil:
		r.journal.event(ctx, "%s: failed: %s", end.Node, end.Failure.Message)
		r.journal.send(ctx, upgrade.NoticeNodeFailed, fmt.Sprintf(": node %s failed: %s", end.Node, end.Failure.Message))
	case end.Result.Upgraded:
		if r.run.UndoesItself() && len(status.RolledBack) < upgrade.MaxSlots {
			status.RolledBack = append(status.RolledBack, end.Node)
		}
		r.journal.event(ctx, "%s: %s (%d done, %d to go)", end.Node, r.run.Kind.Done(), status.Done, r.Pending+len(r.children))
	}
	if !stopping {
		r.controls.change(ctx, upgrade.Origin{}, func() {
			r.controls.PauseAfter(end, r.Roll, r.run.Policy, r.run.Interactive && (r.Pending > 0 || !r.run.OnLastLeg()))
		})
	}
}
