package workflows

import (
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// Every timeout and retry policy is in this file.
//
// No activity has a schedule-to-close timeout, because that clock also runs while there is no worker, and
// an upgrade must outlive any absence of one. Waits keep their own deadlines, and say what they waited for.

const (
	// heartbeatTimeout is how soon a dead worker's activity is taken up again.
	heartbeatTimeout = 10 * time.Second
	// longestAttempt is only a backstop behind the waits' own deadlines.
	longestAttempt = 30 * 24 * time.Hour
	// mostAttempts is only a backstop too. An activity gives up by itself when one outage lasts, and Temporal could only
	// count over its whole life, which may have many short ones.
	mostAttempts = 10_000

	// longestStretch, with the time for its last step to stop, is well within a workflow task's timeout of 10 s.
	longestStretch = 4 * time.Second
	// longestBlindness is about what an order takes to reach a node in any case.
	longestBlindness = 500 * time.Millisecond

	// Pre-checks that may be tried again are, at intervals that double from the first to the longest.
	firstCheckRetry   = 5 * time.Second
	longestCheckRetry = 5 * time.Minute
	// postcheckLifetime is how old the look may be on which a run ends as completed.
	postcheckLifetime = time.Minute
	// calendarLifetime is how long an answer of the calendar stands while work goes on, and longestCalendarSleep
	// how long while the run waits for a window.
	calendarLifetime     = 5 * time.Minute
	longestCalendarSleep = 24 * time.Hour
)

// patient is for an activity that is safe to repeat. A cancel waits for it to stop, so that what is undone
// afterwards stays undone.
func patient(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longestAttempt,
		HeartbeatTimeout:    heartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy:         waitOutOutage(),
	})
}

// patientRead is for one that changes nothing, and so can be abandoned.
func patientRead(ctx workflow.Context) workflow.Context {
	return workflow.WithWaitForCancellation(patient(ctx), false)
}

// singleAttempt is patient for an activity whose caller takes over when it fails.
func singleAttempt(ctx workflow.Context) workflow.Context {
	return workflow.WithRetryPolicy(patient(ctx), temporal.RetryPolicy{MaximumAttempts: 1})
}

// providerCall is for an activity that must not simply be repeated when its worker dies. Errors from before
// the provider is called are still waited out.
func providerCall(ctx workflow.Context, timeout upgrade.Duration) workflow.Context {
	retry := waitOutOutage()
	retry.NonRetryableErrorTypes = []string{"TemporalTimeout:Heartbeat", "TemporalTimeout:StartToClose", "PanicError"}
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: timeout.Std() + 10*time.Minute, // the provider's own timeout comes first
		HeartbeatTimeout:    heartbeatTimeout,
		RetryPolicy:         retry,
	})
}

// prompt is for a read that someone is waiting on, before anything has been touched. It gives up in seconds.
func prompt(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 30 * time.Minute,
		HeartbeatTimeout:    heartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 2, MaximumAttempts: 4},
	})
}

// bestEffort is for notifications, which hold up the end of a run while they are tried.
func bestEffort(ctx workflow.Context) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: 10 * time.Second,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: time.Second, BackoffCoefficient: 2, MaximumAttempts: 3},
	})
}

// local is for one try at a step that is taken at once.
func local(ctx workflow.Context, timeout time.Duration, summary string) workflow.Context {
	return workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: timeout + activities.TimeToStop,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
		Summary:             summary,
	})
}

func waitOutOutage() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval:    250 * time.Millisecond,
		BackoffCoefficient: 2,
		MaximumInterval:    5 * time.Second,
		MaximumAttempts:    mostAttempts,
	}
}

// asChild asks for a cancel if the parent is terminated, so that the node is still given back or seen through.
func asChild(ctx workflow.Context, id, summary string) workflow.Context {
	return workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          id,
		StaticSummary:       summary,
		Memo:                revisionMemo(),
		ParentClosePolicy:   enums.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
		WaitForCancellation: true,
	})
}

// asMember lets a cluster's run outlive its fleet's, which may continue as new or be terminated.
func asMember(ctx workflow.Context, id, summary string) workflow.Context {
	return workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID: id, StaticSummary: summary, Memo: revisionMemo(), ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON,
	})
}

func uncancellable(ctx workflow.Context) workflow.Context {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	return ctx
}
