package wait_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/engine/wait"
)

func TestARestIsFourTimesTheLookUpToItsLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rest := wait.Rest{Longest: 20 * time.Second}
		for look, want := range map[time.Duration]time.Duration{0: 0, time.Second: 4 * time.Second, time.Minute: 20 * time.Second} {
			began := time.Now()
			rest.After(began.Add(-look))
			require.NoError(t, rest.Take(t.Context()))
			assert.Equal(t, want, time.Since(began))
		}
	})
}
