package activities

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestAStageThatHasBegunIsExcusedOnlyItsOwnFaults(t *testing.T) {
	run := upgrade.Run{Policy: upgrade.DefaultPolicy()}
	inv := upgrade.Inventory{ControlPlaneFaults: []upgrade.Fault{{Node: "cp1", Text: "cp1 has no etcd pod"}}}
	assert.Contains(t, admitStage(run, inv, &upgrade.Stage{Node: "cp1"}), "cp1 has no etcd pod")
	assert.Empty(t, admitStage(run, inv, &upgrade.Stage{Node: "cp1", Begun: true}))
	assert.Contains(t, admitStage(run, inv, &upgrade.Stage{Node: "cp2", Begun: true}), "cp1 has no etcd pod")
}

func TestAPoolGetsWhatOtherPoolsLeaveOfTheBudget(t *testing.T) {
	run := upgrade.Run{Policy: upgrade.Policy{MaxUnavailable: upgrade.Amount{Value: 2}}}
	var inv upgrade.Inventory
	for _, name := range []string{"a1", "a2", "b1", "b2", "b3"} {
		inv.Machines = append(inv.Machines, upgrade.Machine{Name: name, Pool: name[:1], Role: upgrade.Worker, Health: upgrade.Healthy})
	}
	stage := &upgrade.Stage{Name: "pool b", Pool: "b"}
	for down, room := range []int{2, 1} {
		assert.Empty(t, admitStage(run, inv, stage))
		assert.Equal(t, room, stage.MaxUnavailable)
		inv.Machines[down].Cordoned = true
	}
	assert.Equal(t, "room to start pool b: maxUnavailable is 2, and is used up by a1 (cordoned), a2 (cordoned)", admitStage(run, inv, stage))
}

// oneStage is a provider with one stage, which ends as soon as it is advanced.
type oneStage struct {
	upgrade.Stage
	advanced bool
}

func (p *oneStage) Stages(context.Context, upgrade.Run) ([]upgrade.Stage, error) {
	return []upgrade.Stage{p.Stage}, nil
}

func (p *oneStage) Advance(context.Context, upgrade.Run, upgrade.Stage) (string, error) {
	p.advanced = true
	return "", nil
}

func TestAStageDoesNotBeginAfterItsWindowButOneThatHasIsFollowed(t *testing.T) {
	closed := time.Now().Add(-time.Minute)
	for name, c := range map[string]struct {
		startBy            time.Time
		begun, wasFollowed bool
		advanced           bool
	}{
		"with no window":     {advanced: true},
		"in its window":      {startBy: time.Now().Add(time.Hour), advanced: true},
		"late":               {startBy: closed},
		"late, and begun":    {startBy: closed, begun: true, advanced: true},
		"late, as a restart": {startBy: closed, wasFollowed: true, advanced: true},
	} {
		platform := &oneStage{Stage: upgrade.Stage{ID: "cp", Begun: c.begun, Timeout: hour}}
		var earlier heartbeat
		if c.wasFollowed {
			earlier.Spent = map[string]upgrade.Duration{"": 0}
		}
		require.NoError(t, retry(earlier, func(ctx context.Context, s session) error {
			s.owner.Stages = &provider.Stager{List: platform.Stages, Advance: platform.Advance}
			s.config.Providers = provider.List{s.owner}
			followed, err := s.followStage(ctx, StageJob{Stage: platform.Stage, StartBy: c.startBy})
			assert.Equal(t, !c.advanced, followed.TooLate, name)
			return err
		}))
		assert.Equal(t, c.advanced, platform.advanced, name)
	}
}

type silentTemporal struct{ client.Client }

func (silentTemporal) QueryWorkflow(context.Context, string, string, string, ...any) (converter.EncodedValue, error) {
	return nil, errors.New("no answer")
}

func TestAStageTakesNoLookOnceItsLockMayHaveLapsedDuringARest(t *testing.T) {
	const lookTakes = 300 * time.Millisecond
	looks := 0
	err := retry(heartbeat{}, func(ctx context.Context, s session) error {
		s.owner.Stages, s.renewer = &provider.Stager{}, NewRenewer(&Activities{Temporal: silentTemporal{}}, "prod")
		s.renewer.renewedAt.Store(new(time.Now()))
		_, err := s.awaitStage(ctx, upgrade.Run{}, upgrade.Stage{Timeout: hour}, false, func(context.Context, time.Duration) (string, error) {
			looks++
			time.Sleep(lookTakes) // which earns a rest of four times that
			s.renewer.renewedAt.Store(new(time.Now().Add(3*lookTakes - heldFor)))
			return "the platform", nil
		})
		return err
	})
	require.ErrorContains(t, err, "no answer")
	assert.Equal(t, 1, looks)
}
