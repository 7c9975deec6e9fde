package wait_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/engine/wait"
	"github.com/refit-project/refit/internal/upgrade"
)

const timeout = upgrade.Duration(10 * time.Minute)

// overAfter is a look at something that takes so long.
func overAfter(d time.Duration) wait.Look {
	return func(_ context.Context, waited time.Duration) (string, error) {
		if waited >= d {
			return "", nil
		}
		return "the node", nil
	}
}

// timed runs a wait on a fake clock.
func timed(t *testing.T, spent time.Duration, look wait.Look) (took time.Duration, reports []upgrade.Wait, err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		waiter := wait.Waiter{Spent: spent, Report: func(w upgrade.Wait) { reports = append(reports, w) }}
		err = waiter.Until(t.Context(), timeout, look)
		took = time.Since(began)
	})
	return took, reports, err
}

func TestAWaitEndsSoonAfterItIsOver(t *testing.T) {
	for over, latest := range map[time.Duration]time.Duration{
		0:               0,
		time.Second:     1100 * time.Millisecond,
		5 * time.Minute: 5*time.Minute + 2*time.Second,
		timeout.Std():   timeout.Std(), // the last look is at the deadline, and still counts
	} {
		took, _, err := timed(t, 0, overAfter(over))
		require.NoError(t, err)
		assert.LessOrEqual(t, took, latest)
	}
}

func TestAWaitSaysWhatItWaitsForAndGivesUpAtItsDeadline(t *testing.T) {
	took, reports, err := timed(t, 0, overAfter(time.Hour))
	require.EqualError(t, err, "gave up after 10m0s of waiting for the node")
	assert.Equal(t, upgrade.TimedOut, upgrade.CauseOf(err))
	assert.Equal(t, timeout.Std(), took)
	assert.Equal(t, upgrade.Wait{WaitingFor: "the node"}, reports[0])
	assert.InDelta(t, timeout.Std().Seconds(), reports[len(reports)-1].Waited.Std().Seconds(), 3)
	assert.Less(t, len(reports), 400, "a long wait looks about every two seconds")
}

func TestARepeatGetsOnlyTheRestOfTheTimeout(t *testing.T) {
	took, reports, err := timed(t, 9*time.Minute, overAfter(time.Hour))
	assert.Equal(t, upgrade.TimedOut, upgrade.CauseOf(err))
	assert.Equal(t, time.Minute, took)
	assert.Equal(t, 9*time.Minute, reports[0].Waited.Std())
}

func TestARepeatWithNoTimeLeftStillLooksOnce(t *testing.T) {
	_, _, err := timed(t, time.Hour, overAfter(0))
	assert.NoError(t, err)
}

func TestAFailedLookIsNeitherSuccessNorATimeout(t *testing.T) {
	refused := errors.New("connection refused")
	for _, waitingFor := range []string{"", "the node"} {
		_, _, err := timed(t, time.Hour, func(context.Context, time.Duration) (string, error) { return waitingFor, refused })
		assert.Equal(t, refused, err)
	}
}

func TestACancelEndsAWaitAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Minute, cancel)
		began := time.Now()
		err := wait.Waiter{Report: func(upgrade.Wait) {}}.Until(ctx, timeout, overAfter(time.Hour))
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestAWatchedWaitLooksAgainAtOnceOnAChangeAndRarelyWithout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const opensAfter = 5*time.Minute + 123*time.Millisecond
		changes, looks, began := make(chan struct{}, 1), 0, time.Now()
		time.AfterFunc(opensAfter, func() { changes <- struct{}{} })
		waiter := wait.Waiter{Changes: changes, Report: func(upgrade.Wait) { looks++ }}
		require.NoError(t, waiter.Until(t.Context(), timeout, overAfter(opensAfter)))
		assert.Equal(t, opensAfter, time.Since(began))
		assert.Less(t, looks, 80)
	})
}
