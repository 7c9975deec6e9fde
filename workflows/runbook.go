package workflows

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

type step = func(workflow.Context) error

// chapter is the steps of one phase.
type chapter struct {
	phase upgrade.Phase
	steps []step
}

func phase(name upgrade.Phase, steps ...step) chapter { return chapter{name, steps} }

// follow goes through the runbook from the phase that the run has reached, and stops at the first error.
func (u *clusterUpgrade) follow(ctx workflow.Context, runbook []chapter) error {
	ctx = u.withStartDeadline(ctx)
	reached := slices.IndexFunc(runbook, func(c chapter) bool { return c.phase == u.Status.Phase })
	if reached < 0 {
		return fmt.Errorf("the run is in the phase %q, which this release of refit does not have", u.Status.Phase)
	}
	for _, chapter := range runbook[reached:] {
		if err := ctx.Err(); err != nil {
			return err
		}
		u.enter(ctx, chapter.phase)
		if err := inOrder(ctx, chapter.steps...); err != nil {
			return err
		}
	}
	return nil
}

func (u *clusterUpgrade) enter(ctx workflow.Context, next upgrade.Phase) {
	if now := workflow.Now(ctx); next != u.Status.Phase {
		u.Status.PhaseTimes.Add(string(u.Status.Phase), now.Sub(u.Status.PhaseBeganAt))
		u.Status.Phase, u.Status.PhaseBeganAt = next, now
	}
}

func inOrder(ctx workflow.Context, steps ...step) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// unlessInterrupted runs an activity that changes nothing, and abandons it if the condition comes to hold first.
// It returns nil if it was abandoned.
func unlessInterrupted(ctx workflow.Context, interrupted func() bool, activity any, args ...any) (workflow.Future, error) {
	activityCtx, abandon := workflow.WithCancel(ctx)
	answer := workflow.ExecuteActivity(patientRead(activityCtx), activity, args...)
	if err := workflow.Await(ctx, func() bool { return answer.IsReady() || interrupted() }); err != nil {
		return nil, err
	}
	if !answer.IsReady() {
		abandon()
		return nil, nil
	}
	return answer, nil
}

// sleepUntil is a durable timer that the condition cuts short.
func sleepUntil(ctx workflow.Context, when time.Time, summary string, woken func() bool) error {
	if woken() {
		return ctx.Err()
	}
	timerCtx, stop := workflow.WithCancel(ctx)
	defer stop()
	timer := workflow.NewTimerWithOptions(timerCtx, when.Sub(workflow.Now(ctx)), workflow.TimerOptions{Summary: upgrade.Summary("wait for " + summary)})
	if err := workflow.Await(ctx, func() bool { return timer.IsReady() || woken() }); err != nil {
		return err
	}
	return ctx.Err()
}
