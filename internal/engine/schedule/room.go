package schedule

import (
	"maps"
	"reflect"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// Room is what one look leaves of the budget, for the machines that were picked a while ago. It is counted once for
// all that share the look.
type Room struct {
	run      upgrade.Run
	inv      upgrade.Inventory
	relapsed int
	// covered are the machines whose successors are healthy.
	covered []string
	// budget leaves out the claims.
	budget  *budget
	claimed []upgrade.Machine
}

// RoomOf counts what is out of service, and what is about to be.
func RoomOf(run upgrade.Run, inv upgrade.Inventory) Room {
	state := surgesIn(inv)
	room := Room{run: run, inv: inv, relapsed: len(relapsed(run, inv)), covered: state.InFlight}
	// A Node that outlasts its machine by a moment is already counted, as its successor or as one that is missing.
	inv.Machines = slices.DeleteFunc(slices.Clone(inv.Machines), func(m upgrade.Machine) bool {
		return m.ID == "" && m.Untouchable != "" && m.Cordoned && !m.CordonedByOther
	})
	inv = withStandIns(inv, state)
	for i := range inv.Machines {
		if m := &inv.Machines[i]; m.Claimed && counts(*m) && !slices.Contains(room.covered, m.Name) {
			room.claimed, m.Claimed = append(room.claimed, *m), false
		}
	}
	room.budget = newBudget(run.Policy, inv, state)
	return room
}

// Fits reports whether the machine can go out of service now. Others that ask at the same moment count as gone already.
func (r Room) Fits(run upgrade.Run, picked upgrade.Start) bool {
	if !reflect.DeepEqual(run.Policy, r.run.Policy) { // one of them came before a `refit set`
		r = RoomOf(run, r.inv)
	}
	i := slices.IndexFunc(r.inv.Machines, func(m upgrade.Machine) bool { return m.Name == picked.Name })
	// A Node may outlast its machine, and then its cordon takes nothing out of service.
	if i < 0 || picked.Role == upgrade.Worker && picked.ID != "" && r.inv.Machines[i].ID == "" {
		return true
	}
	m := r.inv.Machines[i]
	switch {
	case !isWorker(m):
		return m.Role == upgrade.Bastion || othersHealthy(r.inv, m)
	case r.relapsed > picked.Relapsed:
		return false
	}
	left := *r.budget
	left.down, left.byPool = maps.Clone(left.down), maps.Clone(left.byPool)
	for _, other := range r.claimed {
		if other.Name != m.Name {
			left.take(other)
		}
	}
	return slices.Contains(r.covered, m.Name) || left.allows(m)
}
