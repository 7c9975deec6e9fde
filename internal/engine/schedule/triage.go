package schedule

import (
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// Outdated reports whether the run wants the machine updated, whether or not it can be.
func Outdated(run upgrade.Run, m upgrade.Machine) bool {
	if !run.Filter.Selects(m) || m.Done {
		return false
	}
	return run.Target.Wants(m) || m.Priority == upgrade.PriorityBroken
}

// Triage splits the outdated machines that have not started into those that the run will take, and
// those that it leaves alone.
func Triage(run upgrade.Run, inv upgrade.Inventory, state State) (pending []upgrade.Machine, leftAlone []upgrade.NodeNote) {
	started := state.started()
	for i, m := range inv.Machines {
		if !Outdated(run, m) || started.Has(m.Name) || state.succeeds(m) {
			continue
		}
		if reason := whyLeftAlone(run, m, state); reason != "" {
			leftAlone = append(leftAlone, upgrade.NodeNote{Node: m.Name, Reason: reason})
		} else {
			pending = append(slices.Grow(pending, len(inv.Machines)-i), m) // growing by steps would make five times the garbage
		}
	}
	return pending, leftAlone
}

func whyLeftAlone(run upgrade.Run, m upgrade.Machine, state State) string {
	switch {
	case slices.Contains(state.Skipped, m.Name):
		return "skipped by the operator"
	case m.Untouchable != "":
		return m.Untouchable
	case run.Filter.Names(m.Name), m.Priority == upgrade.PriorityBroken, m.Delegated:
		return ""
	case m.CordonedByOther:
		return "cordoned by someone else"
	case run.Kind == upgrade.KindRollback: // being down, or newer, is what it is there to undo
		return ""
	case m.ID == "" && (m.Health == upgrade.NotReady || m.Health == upgrade.Unreachable): // a dead machine can be replaced
		return string(m.Health)
	case !run.Target.Version.IsZero() && m.Version.Compare(run.Target.Version) > 0:
		return fmt.Sprintf("on %s, which is newer than the target", m.Version)
	}
	return ""
}

// Remaining names the machines that a run ends without. It fails if work that was done has not held.
func Remaining(run upgrade.Run, inv upgrade.Inventory, state State) ([]upgrade.NodeNote, error) {
	controlPlaneLeft := false
	for _, m := range inv.Machines {
		if m.Done && !m.At(run.Target) {
			return nil, upgrade.Failf(upgrade.UpdateFailed, "node %s was upgraded, and is back on %s", m.Name, m.Version)
		}
		controlPlaneLeft = controlPlaneLeft || isControlPlane(m) && !m.At(run.Target)
	}
	// An API server on a node that was left alone or ignored is not expected to have moved.
	if run.Filter.CoversControlPlane() && !controlPlaneLeft && !inv.ControlPlaneAt(run.Target.Version) {
		return nil, upgrade.Failf(upgrade.UpdateFailed, "not every API server is on %s: the oldest is on %s", run.Target.Version, inv.OldestAPIServer())
	}
	pending, others := Triage(run, inv, state)
	// The skipped come first, so that they are still named if the list is cut.
	skipped := func(note upgrade.NodeNote) bool { return slices.Contains(state.Skipped, note.Node) }
	leftAlone := append(upgrade.Where(others, skipped), slices.DeleteFunc(others, skipped)...)
	for _, name := range state.Retried {
		if !slices.ContainsFunc(inv.Machines, func(m upgrade.Machine) bool { return m.Name == name }) {
			leftAlone = append(leftAlone, upgrade.NodeNote{Node: name, Reason: "it failed, and has left the cluster since"})
		}
	}
	for _, m := range inv.Machines {
		if m.Done && m.ID != "" && m.NeedsWork {
			leftAlone = append(leftAlone, upgrade.NodeNote{Node: m.Name, Reason: "its group has come to launch something else since it was launched"})
		}
	}
	for _, m := range pending {
		reason := "came to need an update after the last node had finished"
		if m.Delegated {
			reason = "its platform has not rolled it"
		}
		leftAlone = append(leftAlone, upgrade.NodeNote{Node: m.Name, Reason: reason})
	}
	return leftAlone, nil
}
