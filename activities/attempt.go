package activities

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/refit-project/refit/internal/engine/wait"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// HeartbeatInterval is how often an activity heartbeats at most. It hears of a cancel in the reply.
const HeartbeatInterval = 500 * time.Millisecond

// heartbeatInterval spares Temporal, where each beat is a write, and Temporal Cloud's bill, where each is an action.
// Beats slow down with more than 50 attempts, and as an attempt turns out to be a long one.
func heartbeatInterval(attempts int32, age time.Duration) time.Duration {
	const busyInterval, longInterval, beatsPerSecond = 2 * time.Second, 4 * time.Second, 100
	return max(HeartbeatInterval, min(time.Duration(attempts)*time.Second/beatsPerSecond, busyInterval), min(age/60, longInterval))
}

const (
	// outageAttempts, at most outagePause apart, wait out an API server that is away for 15 minutes.
	outageAttempts = 180
	outagePause    = 5 * time.Second
	// An outage is over once a wait has got answers for recoveryTime. Less might be the same error, a step further on.
	recoveryTime = upgrade.Duration(5 * time.Second)
)

// heartbeat is what an attempt tells the operator, and the attempt after it.
type heartbeat struct {
	upgrade.Wait
	// Spent is the time that each unfinished wait has used, by its name.
	Spent map[string]upgrade.Duration `json:"spent,omitempty"`
	// Leeway is how much of the wait is ordinary for work of its kind, and does not count towards being stuck.
	Leeway upgrade.Duration `json:"leeway,omitempty"`
	// Failures counts the attempts that have failed in the present outage.
	Failures int `json:"failures,omitempty"`
}

// attempt is one try of an activity.
type attempt struct {
	mu   sync.Mutex
	beat heartbeat
	// onWait is set in a try that is not to wait.
	onWait func()
}

// attempt runs work, and heartbeats meanwhile. Its error tells Temporal whether to try again.
func (a *Activities) attempt(ctx context.Context, work func(*attempt) error) error {
	if onWait := impatience(ctx); onWait != nil {
		return provider.Guard(func() error {
			return work(&attempt{beat: heartbeat{Spent: map[string]upgrade.Duration{}}, onWait: onWait})
		})
	}
	var earlier heartbeat
	_ = activity.GetHeartbeatDetails(ctx, &earlier) // a first attempt has none
	try := &attempt{beat: heartbeat{Spent: map[string]upgrade.Duration{}, Leeway: earlier.Leeway, Failures: earlier.Failures}}
	maps.Copy(try.beat.Spent, earlier.Spent)

	stop := a.keepBeating(ctx, try)
	err := provider.Guard(func() error { return work(try) })
	stop()
	if err == nil || upgrade.IsFailure(err) || ctx.Err() != nil {
		return classify(ctx, err)
	}
	last := try.edit(func(beat *heartbeat) { beat.Failures++ })
	if last.Failures >= outageAttempts {
		return temporal.NewNonRetryableApplicationError("gave up after repeated errors: "+err.Error(), "", nil)
	}
	activity.RecordHeartbeat(ctx, last)
	return classify(ctx, err)
}

func (a *Activities) keepBeating(ctx context.Context, try *attempt) (stop func()) {
	stopped, began := make(chan struct{}), time.Now()
	a.attempts.Add(1)
	go func() {
		defer a.attempts.Add(-1)
		// This goes on after ctx ends, because a machine's update does, and one slow heartbeat ends ctx.
		ctx := context.WithoutCancel(ctx)
		for {
			select {
			case <-stopped:
				return
			case <-time.After(heartbeatInterval(a.attempts.Load(), time.Since(began))):
				activity.RecordHeartbeat(ctx, try.edit(func(*heartbeat) {}))
			}
		}
	}()
	return func() { close(stopped) }
}

// edit returns a copy of the result.
func (t *attempt) edit(change func(*heartbeat)) heartbeat {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.beat)
	beat := t.beat
	beat.Spent = maps.Clone(beat.Spent)
	return beat
}

// report says what the attempt waits for.
func (t *attempt) report(now upgrade.Wait) { t.edit(func(beat *heartbeat) { beat.Wait = now }) }

// waiter goes on with the named wait from where an earlier attempt left it.
func (t *attempt) waiter(name string) (w wait.Waiter, resumed bool) {
	spent, resumed := t.edit(func(*heartbeat) {}).Spent[name]
	return wait.Waiter{Spent: spent.Std(), Report: func(now upgrade.Wait) {
		if t.onWait != nil {
			t.onWait()
		}
		t.edit(func(beat *heartbeat) {
			if beat.Wait, beat.Spent[name] = now, now.Waited; now.Waited-spent >= recoveryTime {
				beat.Failures = 0
			}
		})
	}}, resumed
}

// until is the named wait. Once that is over, another of its name starts from nothing.
func (t *attempt) until(ctx context.Context, name string, changes <-chan struct{}, timeout upgrade.Duration, look wait.Look) error {
	w, _ := t.waiter(name)
	w.Changes = changes
	err := w.Until(ctx, timeout, look)
	if err == nil || upgrade.IsFailure(err) {
		t.forget(name)
	}
	return err
}

func (t *attempt) forget(name string) { t.edit(func(beat *heartbeat) { delete(beat.Spent, name) }) }

// classify must come last, because Temporal reads only the outermost error.
func classify(ctx context.Context, err error) error {
	if failure, ok := errors.AsType[*upgrade.Failure](err); ok {
		return temporal.NewNonRetryableApplicationError(err.Error(), string(failure.Cause), nil)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return temporal.NewApplicationError(err.Error(), "")
}

// sentenceOf is what an error said before it was classified.
func sentenceOf(err error) string {
	if classified, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return classified.Message()
	}
	return err.Error()
}

// call runs a provider's task, and says meanwhile what it waits for. It makes any error final, because a task is never
// repeated for having failed.
func (t *attempt) call(ctx context.Context, task func(context.Context, upgrade.Job) error, job upgrade.Job, waitingFor string) error {
	var latest atomic.Pointer[string] // the provider's own words, if it has any
	job.Report = func(words string) { latest.Store(&words) }
	result := make(chan error, 1)
	go func() { result <- provider.Guard(func() error { return task(ctx, job) }) }()
	for report := t.reportSinceNow(); ; {
		report(*cmp.Or(latest.Load(), &waitingFor))
		select {
		case <-time.After(time.Second):
		case err := <-result:
			if err == nil || slices.Contains([]upgrade.Cause{upgrade.NotBegun, upgrade.Died, upgrade.NoTrace}, upgrade.CauseOf(err)) {
				return err
			}
			return upgrade.Failf(upgrade.UpdateFailed, "%s", err)
		}
	}
}

// reportSinceNow is for a provider that keeps its own deadlines.
func (t *attempt) reportSinceNow() func(waitingFor string) {
	began := time.Now()
	return func(waitingFor string) {
		t.report(upgrade.Wait{WaitingFor: waitingFor, Waited: upgrade.Duration(time.Since(began).Truncate(time.Second))})
	}
}
