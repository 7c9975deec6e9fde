package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

func begin(node string) upgrade.Move {
	return upgrade.Move{NodeStep: upgrade.NodeStep{Node: node, Step: "drain"}}
}

func end(node string) upgrade.Move {
	return upgrade.Move{NodeStep: upgrade.NodeStep{Node: node}, Ending: upgrade.NodeUpgraded}
}

// rollingPool has a platform roll three nodes in 10 minutes. It is seen to begin p1 at 3, and to end it and begin p2 at 6.
func rollingPool(t *testing.T) *scene {
	s := newScene(t, 0, 1)
	s.cluster.provider.Staged, s.cluster.provider.Delegates = true, true
	s.cluster.stages = []upgrade.Stage{{ID: "p", Name: "pool p", Phase: upgrade.PhaseNodes, Pool: "p", RollsNodes: true}}
	s.takes["FollowStage"], s.takes["WatchStage"] = 10*minute, 3*minute
	s.cluster.moves = [][]upgrade.Move{{begin("p1")}, {end("p1"), begin("p2")}, nil, {end("p2")}}
	return s
}

func TestAPlatformsNodesCountAsTheyGoAndThoseUnseenAtTheEnd(t *testing.T) {
	s := rollingPool(t)
	during := s.statusAt(7 * minute)
	result := s.ends(upgrade.Completed)

	assert.Equal(t, "nodes: 1 done, 1 in flight, 1 pending, 0 failed", during.Tally())
	assert.Equal(t, []string{"p2", "drain"}, []string{during.InFlight[0].Name, during.InFlight[0].Step})
	left, known := during.TimeLeft(friday)
	assert.True(t, known)
	assert.Equal(t, 12*minute, left, "two more at the pace of the first")

	assert.Equal(t, upgrade.Pools{{Name: "p", Done: 3, Total: 3}}, result.Pools)
	assert.Equal(t, upgrade.Timings{{Name: "drain", Count: 2, Total: upgrade.Duration(7 * minute)}}, result.StepTimes, "the last look ends p2")
}

func TestAWatchThatFailsCostsTheRunNothingAndShowsNothingStale(t *testing.T) {
	s := rollingPool(t)
	s.fails["WatchStage"] = []error{nil, final(upgrade.TimedOut, "it gave up")}
	during := s.statusAt(7 * minute)

	assert.Equal(t, 3, s.ends(upgrade.Completed).Done)
	assert.Equal(t, "nodes: 0 done, 0 in flight, 3 pending, 0 failed", during.Tally())
}

func TestANodeThatThePlatformRollsTwiceCountsOnce(t *testing.T) {
	s := rollingPool(t)
	s.takes["WatchStage"] = minute
	s.cluster.moves = [][]upgrade.Move{{begin("p1")}, {end("p1")}, {begin("p1")}, {end("p1")}}
	during := s.statusAt(5 * minute)
	s.ends(upgrade.Completed)
	assert.Equal(t, "nodes: 1 done, 0 in flight, 2 pending, 0 failed", during.Tally())
}
