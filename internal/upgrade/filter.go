package upgrade

import (
	"errors"
	"fmt"
	"slices"
)

// Filter narrows a run to the machines that match all of its lists. An empty list matches everything.
type Filter struct {
	Pools []string `json:"pools,omitempty"`
	Roles []Role   `json:"roles,omitempty"`
	Nodes []string `json:"nodes,omitempty"`
}

// Selects reports whether the machine is part of the run.
func (f Filter) Selects(m Machine) bool {
	return !m.Ignored && Admits(f.Pools, m.Pool) && Admits(f.Roles, m.Role) && Admits(f.Nodes, m.Name)
}

// SelectsGroup reports whether the group as a whole is part of the run.
func (f Filter) SelectsGroup(g Group) bool {
	return len(f.Nodes) == 0 && Admits(f.Pools, g.Name) && Admits(f.Roles, g.Role)
}

// Names reports whether the operator asked for this very node.
func (f Filter) Names(node string) bool { return slices.Contains(f.Nodes, node) }

// CoversControlPlane reports whether the run answers for the control plane as a whole.
func (f Filter) CoversControlPlane() bool {
	return len(f.Pools) == 0 && len(f.Nodes) == 0 && Admits(f.Roles, ControlPlane)
}

// Validate names a part of the filter that matches nothing.
func (f Filter) Validate(machines []Machine) error {
	var pools []string
	for _, m := range machines {
		pools = append(pools, m.Pool)
		if m.Ignored && f.Names(m.Name) {
			return fmt.Errorf("node %s is labelled to be ignored", m.Name)
		}
	}
	for _, pool := range f.Pools {
		if !slices.Contains(pools, pool) {
			return fmt.Errorf("there is no pool %q: the pools are %s", pool, List(pools))
		}
	}
	for _, node := range f.Nodes {
		if !slices.ContainsFunc(machines, func(m Machine) bool { return m.Name == node }) {
			return fmt.Errorf("there is no node %q", node)
		}
	}
	if len(f.Pools)+len(f.Roles)+len(f.Nodes) > 0 && !slices.ContainsFunc(machines, f.Selects) {
		return errors.New("no node matches the filters")
	}
	return nil
}

// Admits reports whether one of a filter's lists lets a value through. An empty one lets all through.
func Admits[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}

// Where returns the wanted items, in a slice of their own.
func Where[T any](items []T, wanted func(T) bool) (kept []T) {
	for _, item := range items {
		if wanted(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
