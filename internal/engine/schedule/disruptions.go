package schedule

import (
	"maps"

	"github.com/refit-project/refit/internal/upgrade"
)

// disruptions is how many evictions each disruption budget has left, once the drains in flight have had theirs.
// It goes below zero where they already queue. It only orders the candidates, and never keeps one back.
type disruptions map[string]int

func disruptionsLeft(inv upgrade.Inventory, flying []upgrade.Machine) disruptions {
	left := disruptions{}
	maps.Copy(left, inv.Disruptions)
	for _, m := range flying {
		left.take(m)
	}
	return left
}

func (d disruptions) take(m upgrade.Machine) {
	for budget, pods := range m.Disrupts {
		d[budget] -= pods
	}
}

// wait is how many pods would have to recover, under its tightest budget, before the machine's drain could end.
func (d disruptions) wait(m upgrade.Machine) (pods int) {
	for budget, evicted := range m.Disrupts {
		pods = max(pods, evicted-d[budget])
	}
	return pods
}
