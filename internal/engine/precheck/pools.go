package precheck

import (
	"cmp"
	"slices"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/upgrade"
)

// group is the machines of one role in one pool.
type group struct {
	role upgrade.Role
	pool string
}

func groupOf(m upgrade.Machine) group { return group{m.Role, m.Pool} }

// limit is how many machines of the group may be out of service at once.
func (g group) limit(limits schedule.Limits) int {
	if g.role != upgrade.Worker {
		return 1
	}
	return limits.Pools[g.pool]
}

func (v *view) pools() []upgrade.PoolPlan {
	pools, index := []upgrade.PoolPlan{}, map[group]int{}
	for _, g := range v.inv.Groups {
		key := group{g.Role, g.Name}
		index[key] = len(pools)
		g.Stale = g.Stale && v.run.Filter.SelectsGroup(g)
		pools = append(pools, upgrade.PoolPlan{Name: g.Name, Role: g.Role, MaxUnavailable: key.limit(v.limits), Group: &upgrade.GroupPlan{Group: g}})
	}
	for _, m := range v.inv.Machines {
		if m.Ignored {
			continue
		}
		g := groupOf(m)
		if _, seen := index[g]; !seen {
			index[g] = len(pools)
			pools = append(pools, upgrade.PoolPlan{Name: m.Pool, Role: m.Role, MaxUnavailable: g.limit(v.limits)})
		}
		pool := &pools[index[g]]
		pool.Nodes++
		if v.isPending[m.Name] {
			pool.NeedUpdate++
		}
		if pool.Group != nil && !m.NeedsWork && m.At(v.run.Target) && m.Turn != upgrade.TurnBroken {
			pool.Group.UpToDate++
		}
		if pool.Group != nil && !m.Nodeless {
			pool.Group.Joined++
		}
		if !m.Nodeless && !slices.Contains(pool.Versions, m.Version) {
			pool.Versions = append(pool.Versions, m.Version)
		}
	}
	for _, pool := range pools {
		slices.SortFunc(pool.Versions, func(a, b upgrade.Version) int { return cmp.Or(a.Compare(b), cmp.Compare(a.Suffix, b.Suffix)) })
	}
	slices.SortFunc(pools, func(a, b upgrade.PoolPlan) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Name, b.Name)) // the roles sort in their order of upgrade
	})
	return pools
}
