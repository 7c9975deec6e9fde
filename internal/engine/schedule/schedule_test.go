package schedule_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestWhatStartsWithABudgetOfTwo(t *testing.T) {
	for rule, c := range map[string]struct{ fleet, inFlight, failed, starts, blocked string }{
		"the control plane goes first, one at a time":   {fleet: "a1 cp1:done cp2 cp3", starts: "cp2"},
		"nothing joins a control-plane node":            {fleet: "a1:done a2 cp1:current", inFlight: "cp1"},
		"a late control-plane node waits for workers":   {fleet: "a1:done a2 a3 cp1", inFlight: "a2"},
		"an ignored control-plane node must be healthy": {fleet: "cp1 cp2:ignored:notReady", blocked: "the control plane is not healthy: cp2 is NotReady"},
		"a broken control-plane node may be unhealthy":  {fleet: "cp1 cp2:broken:unreachable cp3", starts: "cp2"},

		"a pool begins with one canary":           {fleet: "a1 a2 a3", starts: "a1*"},
		"being up to date is no proof":            {fleet: "a1:current a2 a3", starts: "a2*"},
		"canaries run one at a time":              {fleet: "a1 a2 b1 b2", inFlight: "a1"},
		"a canary runs beside a pool that's open": {fleet: "a1:done a2 a3 b1 b2", starts: "b1* a2"},

		"one at a time until a workload has run on an updated node": {fleet: "a1:done a2 a3:busy a4:busy", starts: "a3"},
		"and then more":             {fleet: "a1:done:busy a2 a3:busy a4:busy", starts: "a2 a3"},
		"which holds no other pool": {fleet: "a1:done a2:busy a3 b1:done b2", starts: "a2 b2"},

		"a finished node that goes down stops all": {fleet: "a1:done:unsettled a2:done a3 a4", blocked: "a1 was upgraded, and is now not responding"},
		"the window fills":                         {fleet: "a1:done a2 a3 a4", starts: "a2 a3"},
		"a free slot is used at once":              {fleet: "a1:done a2 a3 a4", inFlight: "a2", starts: "a3"},
		"a failed node keeps its slot":             {fleet: "a1:done a2 a3 a4", failed: "a2", starts: "a3"},
		"someone else's cordon uses budget":        {fleet: "a1:done a2:cordoned a3 a4", starts: "a3"},
		"so does a claim that was left behind":     {fleet: "a1:done a2:current:claimed a3 a4", starts: "a3"},
		"so does a dead node in another pool":      {fleet: "a1:done a2 a3 b1:current:unreachable", starts: "a2"},
		"booting and ignored nodes cost none":      {fleet: "a1:done a2:booting a3:ignored:notReady a4 a5", starts: "a4 a5"},
		"a pool of two never goes down whole":      {fleet: "a1:current:notReady a2", blocked: "maxUnavailable of pool a is 1, and is used up by a1 (NotReady)"},
		"a budget that is used up is named":        {fleet: "a1:cordoned a2 b1:unreachable", blocked: "maxUnavailable is 2, and is used up by a1 (cordoned), b1 (unreachable)"},
		"an unsettled node is waited for":          {fleet: "a1:done a2:unsettled", blocked: "a2 is not responding"},
		"a Node that went in flight shuts all":     {fleet: "a1:done a3 a4", inFlight: "a2"},

		"a broken node goes first, whatever its version": {fleet: "a1:done a2 a3:broken:current a4", starts: "a3"},
		"and needs no budget":                            {fleet: "a1:cordoned a2:cordoned a3:broken a4", starts: "a3*"},
		"later turns wait for earlier ones to finish":    {fleet: "a1:done a2:deferred a3:sensitive a4", inFlight: "a4"},
		"a deferred node goes last":                      {fleet: "a1:done a2:deferred a3:sensitive", starts: "a3"},
		"and alone":                                      {fleet: "a1:done a2:deferred a3:deferred a4:done", starts: "a2"},
		"the provider may want a current node":           {fleet: "a1:current a2:current:needy", starts: "a2*"},
		"but only once":                                  {fleet: "a1:done:needy"},

		"nodes that can drain now go first":        {fleet: "a1:done a2:shut a3:web a4", starts: "a3 a4"},
		"and those that share no budget":           {fleet: "a1:done a2:web a3:web a4:api", starts: "a2 a4"},
		"not even with a drain in flight":          {fleet: "a1:done a2:web a3:web a4:api", inFlight: "a2", starts: "a4"},
		"but no slot is left empty for it":         {fleet: "a1:done a2:shut a3:shut", starts: "a2 a3"},
		"nor is a zone or a canary put off for it": {fleet: "a1:done a2:west a3:east:shut b1:east:shut b2:east:shut", starts: "b1* a3"},

		"one zone at a time":          {fleet: "a1:done a2:west a3:east a4:west a5:east", starts: "a3 a5"},
		"the zone in flight is taken": {fleet: "a1:done a2:west a3:east a4:west", inFlight: "a2", starts: "a4"},
	} {
		t.Run(rule, func(t *testing.T) {
			state := schedule.State{InFlight: strings.Fields(c.inFlight), Failed: strings.Fields(c.failed)}
			decision := schedule.Decide(runWith(2), fleet(c.fleet), state)
			assert.Equal(t, c.starts, starts(decision))
			assert.Equal(t, c.blocked, decision.Blocked)
		})
	}
}

func TestAnotherNodesClaimUsesTheBudgetAndANodesOwnDoesNot(t *testing.T) {
	for line, fits := range map[string]bool{
		"a1:claimed a2:claimed a3 a4":          true,
		"a1:claimed a2:claimed a3:cordoned a4": false,
		"a1:claimed a2:notReady a3:cordoned":   false,
	} {
		inv := fleet(line)
		assert.Equal(t, fits, schedule.RoomOf(runWith(2), inv).Fits(runWith(2), upgrade.Start{Name: inv.Machines[0].Name}), line)
	}
}

func TestEachNodeThatSharesALookGetsItsOwnAnswer(t *testing.T) {
	for line, fit := range map[string][]bool{
		"a1:claimed a2:claimed a3 a4":                  {true, true, false},
		"a1:claimed a2:claimed:notReady a3:claimed a4": {false, true, false},
	} {
		room := schedule.RoomOf(runWith(2), fleet(line))
		for i, fits := range fit {
			assert.Equal(t, fits, room.Fits(runWith(2), upgrade.Start{Name: fmt.Sprint("a", i+1)}), "%s: a%d", line, i+1)
		}
	}
}

func TestANodeIsHeldToItsOwnBudgetAndNotToThatOfTheNodeWhoseLookItShares(t *testing.T) {
	room := schedule.RoomOf(runWith(3), fleet("a1:claimed a2:claimed a3 a4"))
	assert.False(t, room.Fits(runWith(1), upgrade.Start{Name: "a2"}))
	assert.True(t, room.Fits(runWith(3), upgrade.Start{Name: "a1"}))
}

func TestNoKubeletGoesAheadOfAnAPIServer(t *testing.T) {
	inv := fleet("a1 cp1:done cp2:cordoned")
	inv.APIServers = append(inv.APIServers, old)
	decision := schedule.Decide(runWith(1), inv, schedule.State{})
	assert.Empty(t, decision.Start)
	assert.Contains(t, decision.Blocked, "still on v1.33.4")
}

func TestAFaultOfNoOneNodeHoldsTheControlPlane(t *testing.T) {
	inv := fleet("cp1")
	inv.ControlPlaneFaults = []upgrade.Fault{{Text: "etcd is not ready"}}
	assert.Contains(t, schedule.Decide(runWith(1), inv, schedule.State{}).Blocked, "etcd is not ready")
}

func TestAnInteractiveRunTakesOneNodeAtATime(t *testing.T) {
	run, inv := runWith(3), fleet("a1:done a2 a3 a4")
	run.Interactive = true
	assert.Equal(t, "a2", starts(schedule.Decide(run, inv, schedule.State{})))
	assert.Empty(t, schedule.Decide(run, inv, schedule.State{InFlight: []string{"a2"}}).Start)
}

func TestTheWindowIsCappedWhateverTheBudget(t *testing.T) {
	inv := fleet("a0:done")
	for i := range upgrade.MaxSlots + 100 {
		inv.Machines = append(inv.Machines, machine(fmt.Sprint("a", i+1)))
	}
	decision := schedule.Decide(runWith(1000), inv, schedule.State{})
	assert.Len(t, decision.Start, upgrade.MaxSlots)
	assert.Equal(t, 100, decision.Pending)
}

func TestLimitsAreResolvedForAllWorkersAndForEachPool(t *testing.T) {
	policy := upgrade.Policy{
		MaxUnavailable: upgrade.Amount{Value: 30, Percent: true},
		Pools:          map[string]upgrade.PoolPolicy{"b": {MaxUnavailable: &upgrade.Amount{Value: 9}}, "c": {MaxUnavailable: &upgrade.Amount{Value: 9}}},
	}
	inv := fleet("cp1 a1 a2 a3 a4 a5 b1 b2 b3 b4 b5 c1 c2 d1 d2:ignored")
	limits := schedule.LimitsOf(policy, inv)
	assert.Equal(t, 3, limits.Total)
	assert.Equal(t, map[string]int{"a": 1, "b": 3, "c": 1, "d": 1}, limits.Pools)
}

func TestOutdatedWorkersAreTaintedOnlyAfterAWorkerHasPassed(t *testing.T) {
	assert.False(t, schedule.Decide(runWith(1), fleet("cp1:done a1 a2"), schedule.State{}).Taint)

	inv, state := fleet("a1:done a2 a3 a4:tainted a5:cordoned a6:current b1"), schedule.State{InFlight: []string{"a2"}}
	assert.True(t, schedule.Decide(runWith(1), inv, state).Taint)
	assert.Equal(t, []string{"a3", "b1"}, schedule.ToTaint(runWith(1), inv, state))
}

func TestAnOldDecisionNoLongerFitsOnceOthersAreDown(t *testing.T) {
	for line, fits := range map[string]bool{"a1 a2": true, "a1 b1:cordoned": false, "cp1:notReady cp2": true, "cp1 cp2:notReady": false} {
		inv := fleet(line)
		assert.Equal(t, fits, schedule.RoomOf(runWith(1), inv).Fits(runWith(1), upgrade.Start{Name: inv.Machines[0].Name}), line)
	}
}

func TestAFinishedNodeThatGoesDownStopsOneThatWasPickedUnlessItIsSkippedOrLeaving(t *testing.T) {
	inv := fleet("a1 a2:done:notReady a3:done a4 a5 a6")
	assert.False(t, schedule.RoomOf(runWith(3), inv).Fits(runWith(3), upgrade.Start{Name: inv.Machines[0].Name}))

	picked := schedule.Decide(runWith(3), inv, schedule.State{Skipped: []string{"a2"}}).Start[0]
	assert.True(t, schedule.RoomOf(runWith(3), inv).Fits(runWith(3), picked))

	inv.Machines[1].Leaving = true
	assert.NotEmpty(t, schedule.Decide(runWith(3), inv, schedule.State{}).Start)
}
