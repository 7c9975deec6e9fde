package autoscaling

import (
	"context"
	"strings"

	"github.com/refit-project/refit/internal/upgrade"
)

// Roster implements provider.Replacer.
func (p *Provider) Roster(ctx context.Context, run upgrade.Run) (upgrade.Roster, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return upgrade.Roster{}, err
	}
	replaces := map[*instance]string{}
	for id, successor := range s.successors {
		replaces[successor] = id
	}
	var roster upgrade.Roster
	for _, g := range s.groups {
		group := upgrade.Group{Name: g.name, Role: g.role, Min: g.min, Max: g.max, Missing: g.missing() - g.reservation.unlaunched, Stale: g.stale()}
		var holds []string
		for _, hold := range g.holds() {
			holds = append(holds, hold.what+"; to lift the hold, "+hold.advice)
		}
		group.Hold = strings.Join(holds, "; and ")
		roster.Groups = append(roster.Groups, group)
		crowded := g.crowded(run)
		for _, i := range g.instances {
			if i.leaving() {
				roster.Terminating = append(roster.Terminating, i.id)
				continue
			}
			entry := upgrade.Instance{
				ID: i.id, Group: g.name, LaunchedAt: i.launchedAt, InService: i.inService(), Crowded: i == crowded,
				Outdated: i.detached() || i.outdated(), Done: i.tags.has(markDone) && i.tags[markDone] == run.ID,
			}
			if entry.Spare = g.reservation.includes(i); entry.Spare {
				entry.Outdated = false
			}
			if !i.tags.has(markDone) {
				entry.Replaces = replaces[i]
			}
			entry.Untouchable = p.untouchable(i, replaces[i] != "" || entry.Spare)
			roster.Instances = append(roster.Instances, entry)
		}
	}
	return roster, nil
}

// untouchable ignores the protection of an instance that refit had launched: it has that only because its group protects all.
func (p *Provider) untouchable(i *instance, ours bool) string {
	switch {
	case i.group.owner != "":
		return "owned by the cluster " + i.group.owner
	case i.standby():
		return "in standby"
	case i.protected && p.config.ScaleInProtected != Replace && !ours:
		return "protected from scale-in"
	}
	return ""
}
