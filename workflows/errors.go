package workflows

import (
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/refit-project/refit/internal/upgrade"
)

// causeOf is the cause that an activity or a child gave its error, or "".
func causeOf(err error) upgrade.Cause {
	if application, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return upgrade.Cause(application.Type())
	}
	return ""
}

// withCause is err's sentence, under another cause.
func withCause(err error, cause upgrade.Cause) error {
	return temporal.NewNonRetryableApplicationError(describe(err), string(cause), nil)
}

// describe is an error's own sentence, without the ids and types that Temporal wraps it in.
func describe(err error) string {
	text := err.Error()
	if application, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		text = application.Message()
	} else if temporal.IsTimeoutError(err) {
		text = "the worker stopped responding"
	} else if temporal.IsTerminatedError(err) {
		text = "its workflow was terminated"
	}
	if activity, ok := errors.AsType[*temporal.ActivityError](err); ok && activity.RetryState() == enums.RETRY_STATE_MAXIMUM_ATTEMPTS_REACHED {
		return "gave up after repeated errors: " + text
	}
	return text
}

// doing says what an error, if there is one, interrupted.
func doing(what string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %s", what, describe(err))
}

// doingUnlessCancelled is doing for a step that a cancel may simply cut short.
func doingUnlessCancelled(what string, err error) error {
	if temporal.IsCanceledError(err) {
		return err
	}
	return doing(what, err)
}

// atMostTwice calls a provider. If the worker dies meanwhile, the work may still be going on, so it gets its
// whole timeout to come right, and only then is it started once more.
func atMostTwice(call func(attempt int) error, awaitResult func() error) error {
	for attempt := 1; ; attempt++ {
		if err := call(attempt); !temporal.IsTimeoutError(err) {
			return err
		}
		err := awaitResult()
		if causeOf(err) != upgrade.TimedOut {
			return err
		}
		if attempt == 2 {
			return fmt.Errorf("the worker died during both attempts, and refit %s", describe(err))
		}
	}
}

// untilAnswered calls a provider that takes up its own interrupted work, as often as workers die.
func untilAnswered(call func(attempt int) error) error {
	for attempt := 1; ; attempt++ {
		if err := call(attempt); !temporal.IsTimeoutError(err) {
			return err
		}
	}
}

// plain makes an activity's error the workflow's own, as one sentence with the same cause.
func plain(err error) error {
	if err == nil || temporal.IsCanceledError(err) {
		return err
	}
	return withCause(err, causeOf(err))
}
