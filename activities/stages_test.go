package activities

import (
	"testing"

	"github.com/stretchr/testify/assert"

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
