// Package schedule decides which machines may start now. It is a pure function of one look at the
// cluster, so nodes that join, vanish or break need no code of their own.
package schedule

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-project/refit/internal/upgrade"
)

// State is what a run knows that the cluster does not show.
type State struct {
	InFlight []string `json:"inFlight,omitempty"`
	// Failed nodes keep their slots, and are not started again.
	Failed  []string `json:"failed,omitempty"`
	Skipped []string `json:"skipped,omitempty"`
	// Retried nodes failed once, and are reported if they are never seen again.
	Retried []string `json:"retried,omitempty"`
	// WorkersWait keeps every worker from starting, while it is the control plane's turn.
	WorkersWait bool `json:"workersWait,omitempty"`
	// Replacing says how each machine above was started, if it is one that gets replaced: the cluster may no longer show it.
	Replacing []upgrade.Start `json:"replacing,omitempty"`
}

// started are the machines that hold slots.
func (s State) started() sets.Set[string] { return sets.New(s.InFlight...).Insert(s.Failed...) }

// Decision is what may start now, and what is left.
type Decision struct {
	Start []upgrade.Start `json:"start,omitempty"`
	// Pending counts the machines that still need an update, besides those in flight or in Start.
	Pending int `json:"pending"`
	// Later counts those of them that are workers and have to wait.
	Later int `json:"later,omitempty"`
	// Blocked says why nothing starts although machines are pending.
	Blocked string `json:"blocked,omitempty"`
	// Untested are the pools whose windows would be wider if a workload had run on an updated node of theirs.
	Untested []string `json:"untested,omitempty"`
	// Taint says that a canary has passed, and that pending workers lack the soft taint.
	Taint bool `json:"taint,omitempty"`
}

// Decide picks the machines to start. Bastions, and then control-plane nodes, go one at a time and with
// nothing else in flight. Workers come last.
func Decide(run upgrade.Run, inv upgrade.Inventory, state State) Decision {
	pending := toStart(run, inv, state)
	decision := Decision{Taint: len(untainted(inv, pending)) > 0}
	inv = withStandIns(inv, state)
	bastions, controlPlane := withRole(pending, upgrade.Bastion), withRole(pending, upgrade.ControlPlane)
	flying := inFlight(inv, state)

	alone := run.Interactive || len(bastions)+len(controlPlane) > 0 || len(withRole(flying, upgrade.Worker)) < len(flying)
	switch {
	case alone && len(state.InFlight) > 0:
	case len(bastions) > 0:
		decision.Start = []upgrade.Start{startOf(bastions[0], false)}
	case len(controlPlane) > 0:
		decision.Start, decision.Blocked = nextControlPlane(inv, controlPlane)
	case len(pending) > 0 && !state.WorkersWait:
		s := newSlots(run, inv, state, pending)
		decision.Start, decision.Blocked = s.next(run, inv, state, pending)
		decision.Untested = s.narrowed(pending)
	}
	decision.Pending = len(pending) - len(decision.Start)
	if state.WorkersWait {
		decision.Later = len(withRole(pending, upgrade.Worker))
	}
	return decision
}

// toStart leaves out the machines that a platform rolls.
func toStart(run upgrade.Run, inv upgrade.Inventory, state State) []upgrade.Machine {
	pending, _ := Triage(run, inv, state)
	return slices.DeleteFunc(pending, func(m upgrade.Machine) bool { return m.Delegated })
}

func withRole(machines []upgrade.Machine, role upgrade.Role) []upgrade.Machine {
	return upgrade.Where(machines, func(m upgrade.Machine) bool { return m.Role == role })
}

// ToTaint lists the outdated workers that pods should avoid, once any worker has shown that the update is good.
func ToTaint(run upgrade.Run, inv upgrade.Inventory, state State) []string {
	return untainted(inv, toStart(run, inv, state))
}

func untainted(inv upgrade.Inventory, pending []upgrade.Machine) []string {
	if !slices.ContainsFunc(inv.Machines, func(m upgrade.Machine) bool { return isWorker(m) && m.Done }) {
		return nil
	}
	var names []string
	for _, m := range pending {
		if isWorker(m) && !m.Tainted && !m.Nodeless {
			names = append(names, m.Name)
		}
	}
	return names
}

// nextControlPlane picks the first node that can go with every other one healthy.
func nextControlPlane(inv upgrade.Inventory, pending []upgrade.Machine) (start []upgrade.Start, blocked string) {
	slices.SortStableFunc(pending, func(a, b upgrade.Machine) int { return cmp.Compare(a.Priority, b.Priority) })
	for _, m := range pending {
		if othersHealthy(inv, m) && canStart(m) {
			return []upgrade.Start{startOf(m, false)}, ""
		}
	}
	return nil, "the control plane is not healthy: " + upgrade.Describe(inv.ControlPlaneFaults)
}

// canStart is false for a node that should first show whether it is coming up or going down.
func canStart(m upgrade.Machine) bool {
	return m.Priority == upgrade.PriorityBroken || m.Nodeless || m.Health != upgrade.Booting && m.Health != upgrade.Unsettled
}

func startOf(m upgrade.Machine, canary bool) upgrade.Start {
	lastChance := m.Priority == upgrade.PriorityDeferred || m.Priority == upgrade.PriorityBroken
	return upgrade.Start{Name: m.Name, Pool: m.Pool, Role: m.Role, Owner: m.Owner, Canary: canary, To: m.To, ID: m.ID, Topology: m.Topology, Broken: m.Priority == upgrade.PriorityBroken, Deferred: lastChance,
		Reclaimable: m.Reclaimable}
}

func inFlight(inv upgrade.Inventory, state State) []upgrade.Machine {
	flying := sets.New(state.InFlight...)
	return upgrade.Where(inv.Machines, func(m upgrade.Machine) bool { return flying.Has(m.Name) })
}

func isWorker(m upgrade.Machine) bool       { return m.Role == upgrade.Worker }
func isControlPlane(m upgrade.Machine) bool { return m.Role == upgrade.ControlPlane }

func othersHealthy(inv upgrade.Inventory, m upgrade.Machine) bool {
	return !slices.ContainsFunc(inv.ControlPlaneFaults, func(f upgrade.Fault) bool { return f.Node != m.Name })
}
