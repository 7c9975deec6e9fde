package schedule_test

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/refit-project/refit/internal/engine/schedule"
)

// TestMain makes every run try the same cases. Explore others with -rapid.seed=0 -rapid.checks=100000.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestWholeRunsKeepEveryRuleOnAClusterThatKeepsChanging(t *testing.T) {
	heldBack := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		s := newSimulation(t)
		disturbances := rapid.IntRange(0, 8).Draw(t, "disturbances")
		for step := 0; ; step++ {
			// A machine has at most two turns.
			require.LessOrEqual(t, step, 2*s.joined+8, "the run does not end")
			s.decide(heldBack)
			switch idle := len(s.state.InFlight) == 0; {
			case disturbances > 0 && (idle || rapid.Bool().Draw(t, "disturb")):
				disturbances--
				s.disturb()
			case idle:
				return
			default:
				s.finishOne()
			}
		}
	})
	assert.Len(t, heldBack, 13, "every objection of the oracle should have come up: %v", heldBack)
}

// decide has the oracle judge one decision: all that starts may, and nothing else could have.
func (s *simulation) decide(heldBack map[string]int) {
	decision := schedule.Decide(s.run, inventory(slices.Clone(s.machines)), s.state)
	s.t.Logf("with %+v, start %q of %+v", s.state, starts(decision), s.machines)

	for _, start := range decision.Start {
		m := *s.find(start.Name)
		require.Empty(s.t, s.objection(m), "%s was started", m.Name)
		require.Equal(s.t, m.Pool != "cp" && !s.proven(m.Pool), start.Canary, "whether %s is a canary", m.Name)
		s.start(m.Name)
	}
	for _, m := range s.machines {
		objection := s.objection(m)
		require.NotEmpty(s.t, objection, "%s could have started", m.Name)
		heldBack[objection]++
	}
	require.Equal(s.t, s.count(s.due), decision.Pending)
	stuck := len(s.state.InFlight) == 0 && s.some(s.due)
	require.Equal(s.t, stuck, decision.Blocked != "", "a cause is named when the run is stuck, and only then: %q", decision.Blocked)
}
