package upgrade_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

func at(node, step string) upgrade.NodeStep { return upgrade.NodeStep{Node: node, Step: step} }

func TestANodeThatIsNoLongerLeftWasUpgradedAndOneThatRestsWasGivenBack(t *testing.T) {
	inFlight := []upgrade.NodeStep{at("gone", "drain"), at("resting", "drain"), at("stuck", "drain"), at("further", "drain")}
	left := []upgrade.NodeStep{at("new", "drain"), at("further", "reboot"), at("resting", ""), at("stuck", "drain"), at("waiting", "")}
	assert.Equal(t, []upgrade.Move{
		{NodeStep: at("gone", ""), Ending: upgrade.NodeUpgraded},
		{NodeStep: at("resting", ""), Ending: upgrade.NodeGivenBack},
		{NodeStep: at("new", "drain")},
		{NodeStep: at("further", "reboot")},
	}, upgrade.MovesSince(inFlight, left))
}

func TestEachStepOfATurnLastsUntilTheNextMove(t *testing.T) {
	var rolling upgrade.Rolling
	began, stage := time.Date(2026, 1, 2, 9, 0, 0, 0, time.UTC), upgrade.Stage{Pool: "a"}
	rolling.Apply(stage, upgrade.Move{NodeStep: at("w1", "drain")}, began)
	rolling.Apply(stage, upgrade.Move{NodeStep: at("w2", "drain")}, began.Add(time.Minute))
	rolling.Apply(stage, upgrade.Move{NodeStep: at("w1", "reboot")}, began.Add(2*time.Minute))
	assert.Equal(t, []upgrade.NodeStep{at("w1", "reboot"), at("w2", "drain")}, rolling.Steps())

	ended := began.Add(7 * time.Minute)
	assert.Equal(t, upgrade.NodeTurn{
		Name: "w1", Pool: "a", Role: upgrade.Worker, Span: upgrade.Span{StartedAt: began, EndedAt: ended}, Ending: upgrade.NodeUpgraded,
		Steps: upgrade.Timings{{Name: "drain", Count: 1, Total: upgrade.Duration(2 * time.Minute)}, {Name: "reboot", Count: 1, Total: upgrade.Duration(5 * time.Minute)}},
	}, rolling.Apply(stage, upgrade.Move{NodeStep: at("w1", ""), Ending: upgrade.NodeUpgraded}, ended))
	assert.Equal(t, []upgrade.NodeStep{at("w2", "drain")}, rolling.Steps())
}
