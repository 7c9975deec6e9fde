package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// steps is the runbook's steps that no part owns.
type steps struct{ *parts }

// identify binds the run to the cluster that its name leads to. Ctx says how long that gets to answer.
func (s steps) identify(ctx workflow.Context) error {
	identity, err := ask(ctx, acts.Identify, *s.run)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return s.checks.verdict(unreachable(*s.run, err))
	}
	run := *s.run
	run.Identity = identity
	s.bind(ctx, run)
	wrong, err := ask(patient(ctx), acts.RememberCluster, run)
	if err == nil && wrong != nil {
		return s.checks.verdict(*wrong)
	}
	return err
}

func (s steps) lock(ctx workflow.Context) (err error) {
	if err := s.identify(prompt(ctx)); err != nil {
		return err
	}
	run := *s.run
	s.checklist.pass(ctx, upgrade.StepAskForLock)
	if err = doWith(patient(ctx), acts.Lock, run, false); causeOf(err) == upgrade.Locked { // any other error may have come after the write
		s.checklist.undo(ctx, upgrade.StepAskForLock)
	}
	if err != nil {
		return err
	}
	s.journal.notify(ctx, upgrade.NoticeStarted, " started"+s.request.Clause())
	for _, check := range run.SkipChecks {
		s.journal.event(ctx, "the check %s was skipped on request", check)
	}
	return nil
}

// undoLeftovers comes first, because a terminated run's marks would be taken for this one's, or for someone else's.
func (s steps) undoLeftovers(ctx workflow.Context) error {
	_, err := restore(ctx, *s.run)
	return err
}

// hooks is the step that runs a point's hooks. One that has begun runs to its end.
func (s steps) hooks(point upgrade.HookPoint) step {
	return func(ctx workflow.Context) error {
		await := s.permit.sitOutPause // what follows work need not wait for a window
		if point == upgrade.BeforeUpgrade || point == upgrade.BeforeControlPlane {
			await = s.permit.await
		}
		for i, hook := range s.run.Features.HooksAt(point) {
			if s.checklist.Has(upgrade.HookStep(point, i)) {
				continue
			}
			if err := await(ctx); err != nil || s.roller.Failed() {
				return err
			}
			call, again := activities.HookCall{Hook: hook}, point == upgrade.BeforeControlPlane // those run again after any wait
			if again {
				call.Round = workflow.Now(ctx)
			}
			s.journal.event(ctx, "running the %s hook %s", point, hook.Name)
			if err := doWith(patient(uncancellable(ctx)), acts.RunHook, *s.run, call); err != nil {
				return err
			}
			if !again {
				s.checklist.pass(ctx, upgrade.HookStep(point, i))
			}
		}
		return nil
	}
}

// takeSmokeBaseline comes before the first change, so that only a regression fails the run.
func (s steps) takeSmokeBaseline(ctx workflow.Context) error {
	return s.runSmokeTest(ctx, "before the "+s.run.Kind.String(), func() (activities.SmokeTested, error) {
		return askWith(patient(ctx), acts.TakeSmokeBaseline, *s.run, s.checks.Work() || !s.run.OnLastLeg())
	})
}

// smokeTest is the step that holds the nodes of the baseline to it.
func (s steps) smokeTest(when string) step {
	return func(ctx workflow.Context) error {
		return s.runSmokeTest(ctx, when, func() (activities.SmokeTested, error) { return ask(patient(ctx), acts.SmokeTestCluster, *s.run) })
	}
}

func (s steps) runSmokeTest(ctx workflow.Context, when string, test func() (activities.SmokeTested, error)) error {
	for name := "the smoke test " + when; s.run.Policy.SmokeTest.Enabled && !s.roller.Failed(); {
		switch tested, err := test(); {
		case err == nil:
			if s.journal.warn(ctx, tested.AddOns...); tested.Passed > 0 {
				s.journal.event(ctx, "%s passed on %s", name, upgrade.Count(tested.Passed, "node"))
			}
			if tested.NotTested != "" {
				s.journal.warn(ctx, name+": "+tested.NotTested)
			}
			return nil
		case causeOf(err) != upgrade.SmokeTestFailed && causeOf(err) != upgrade.TimedOut:
			return err
		case !s.run.Policy.FailOnValidateError:
			s.journal.event(ctx, "%s failed, and that was waived: %s", name, describe(err))
			return nil
		default:
			if err := s.controls.stuck(ctx, doing(name+" failed", err)); err != nil {
				return err
			}
		}
		if err := s.permit.sitOutPause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// download comes before the first change, so that no node is out of service for it.
func (s steps) download(ctx workflow.Context) error {
	if !s.run.Provider.Downloads || !s.checks.Work() || s.run.Kind != upgrade.KindUpgrade {
		return nil
	}
	warnings, err := s.onHosts(ctx, func(ctx workflow.Context) (bool, error) { return true, s.permit.await(ctx) },
		func(ctx workflow.Context) ([]string, error) { return ask(ctx, acts.Download, *s.run) })
	if err != nil && s.run.Commenced {
		return doingUnlessCancelled("downloading "+s.run.Goal().String(), err)
	} else if err != nil {
		return doingUnlessCancelled("downloading, before any change", err)
	}
	if s.journal.warn(ctx, warnings...); len(warnings) == 0 {
		s.journal.event(ctx, "the hosts have downloaded the packages and images")
	}
	return nil
}

func (s steps) holdPlatforms(ctx workflow.Context) error {
	if !s.run.Provider.Holds || !s.checks.Work() {
		return nil
	}
	return doingUnlessCancelled("holding the platform's own roll", do(patient(ctx), acts.HoldPlatforms, *s.run))
}

// onHosts is for work that leaves hosts in service. On many it takes a while, so it stops for a pause or a window's
// end, and goes on afterwards.
func (s steps) onHosts(ctx workflow.Context, permitted func(workflow.Context) (bool, error), work func(workflow.Context) ([]string, error)) (warnings []string, err error) {
	for ended := false; !ended && err == nil; {
		var now bool
		if now, err = permitted(ctx); now && err == nil {
			ended, err = unlessInterrupted(ctx, func() bool { return s.permit.shut(ctx) }, func(ctx workflow.Context) (err error) {
				warnings, err = work(ctx)
				return err
			})
		}
	}
	return warnings, err
}

// finishGroups also ends the start deadline of a run that had no node to change.
func (s steps) finishGroups(ctx workflow.Context) error {
	if err := s.permit.deadline.commence(ctx); err != nil || !s.run.Provider.Replaces || s.roller.Failed() {
		return err
	}
	return do(patient(ctx), acts.FinishGroups, *s.run)
}

// spreadReplicas comes when the last node is back, since the roll steers pods to the first that were done.
func (s steps) spreadReplicas(ctx workflow.Context) error {
	if !s.roller.AnyUpgraded || s.run.Policy.Drain.CordonOnly || s.run.Provider.Delegates || s.roller.Failed() {
		return nil
	}
	if err := s.permit.sitOutPause(ctx); err != nil || !s.permit.calendar.open(ctx) { // it is not worth another maintenance window
		return err
	}
	spread, err := ask(patient(ctx), acts.SpreadReplicas, *s.run)
	switch {
	case causeOf(err) == upgrade.TimedOut && !s.run.Policy.FailOnValidateError:
		s.journal.event(ctx, "a pod that was moved to spread its workload is not back, and that was waived: %s", describe(err))
	case err != nil:
		return doingUnlessCancelled("spreading replicas", err)
	case spread.Moved > 0:
		s.journal.event(ctx, "moved %s again, to spread replicas that had ended on one node", upgrade.Count(spread.Moved, "pod"))
	}
	s.journal.warn(ctx, spread.StillPiled)
	return nil
}

// retag does not run after a failure, when a tag that names the new version would not be true.
func (s steps) retag(ctx workflow.Context) error {
	if !s.run.Provider.Retags || s.roller.Failed() {
		return nil
	}
	retagged, err := ask(patient(ctx), acts.Retag, *s.run)
	if err != nil {
		return doing("retagging", err)
	}
	if s.journal.event(ctx, "retagged %s", upgrade.Count(retagged.Resources, "resource")); retagged.WithoutVersion {
		s.journal.event(ctx, "tags that name the version were not written, because some nodes are not on it")
	}
	return nil
}

// postcheckWith looks again after further checks that took long, as when one paused the run.
func (s steps) postcheckWith(further ...step) step {
	return func(ctx workflow.Context) error {
		if err := s.postcheck(ctx); err != nil {
			return err
		}
		looked := workflow.Now(ctx)
		if err := inOrder(ctx, further...); err != nil || workflow.Now(ctx).Sub(looked) <= postcheckLifetime {
			return err
		}
		return s.postcheck(ctx)
	}
}

func (s steps) postcheck(ctx workflow.Context) error {
	found, err := askWith(patient(ctx), acts.Postcheck, *s.run, s.roller.state())
	if err != nil {
		return doing("post-check", err)
	}
	if found.Waived != "" {
		s.journal.event(ctx, "the cluster does not validate, and that was waived: %s", found.Waived)
	}
	// The cluster may show these as up to date, or not at all.
	for _, node := range s.roller.Abandoned {
		if !slices.ContainsFunc(found.LeftAlone, func(note upgrade.NodeNote) bool { return note.Node == node.Name }) {
			found.LeftAlone = append(found.LeftAlone, upgrade.NodeNote{Node: node.Name, Reason: "skipped by the operator before it had passed its gates"})
		}
	}
	s.remainder.LeftAlone, s.remainder.More = upgrade.FirstNotes(found.LeftAlone)
	s.remainder.More += found.More
	return nil
}

// awaitQuiet is the post-check of alerts.
func (s steps) awaitQuiet(ctx workflow.Context) error {
	for s.run.Features.AlertHold > 0 && !s.roller.Failed() {
		if err := s.permit.sitOutPause(ctx); err != nil {
			return err
		}
		err := doWith(patientRead(ctx), acts.AwaitAlerts, *s.run, s.checks.Alerts)
		if causeOf(err) != upgrade.TimedOut {
			return doing("post-check", err)
		}
		if err := s.controls.stuck(ctx, doing("post-check", err)); err != nil {
			return err
		}
	}
	return nil
}

// restoreAndUnlock keeps the lock if the restore fails, so that the lock shows that there is cleaning up to do.
func (s steps) restoreAndUnlock(ctx workflow.Context, end ending) ending {
	if !s.checklist.Has(upgrade.StepAskForLock) {
		return end
	}
	s.enter(ctx, upgrade.PhaseRestore)
	_ = s.silences.lift(ctx) // fails only when cancelled
	restored, err := restore(ctx, *s.run)
	if causeOf(err) == upgrade.LockLost && !s.checklist.Has(upgrade.StepLock) { // it never had it, or has removed it
		return end
	}
	s.journal.status.NoteRestored(restored)
	if record(ctx, upgrade.Entry{Restored: &restored}); err == nil {
		s.checklist.undo(ctx, upgrade.StepLock)
		err = do(patient(ctx), acts.Unlock, *s.run)
	}
	if err != nil {
		next := fmt.Sprintf("Marks may remain. Run `refit cleanup %s`, and then the same upgrade again.", s.run.Cluster)
		if causeOf(err) == upgrade.LockLost && s.run.Renewable != "" {
			next = "A process that has taken it over goes on with it. If there is none, give the same command again."
		}
		return ending{upgrade.Failed, strings.TrimPrefix(end.reason+"; ", "; ") + "restoring the cluster: " + describe(err), next}
	}
	s.checklist.undo(ctx, upgrade.StepAskForLock)
	return end
}
