package clusterapi

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/refit-project/refit/internal/upgrade"
)

// Fleet implements provider.Replacing.
func (p *Provider) Fleet(ctx context.Context, run upgrade.Run) (upgrade.Fleet, error) {
	s, err := p.look(ctx, run)
	if err != nil && unlessStranger(run, err) == nil { // restoring names what stays, and must not claim that nothing does
		unseen := "any holds in the management cluster stay as they are: " + err.Error()
		return upgrade.Fleet{Groups: []upgrade.Group{{Name: p.config.Cluster, Role: upgrade.Worker, Hold: unseen}}}, nil
	}
	if err != nil {
		return upgrade.Fleet{}, err
	}
	var fleet upgrade.Fleet
	for _, d := range s.deployments {
		fleet.Groups = append(fleet.Groups, d.group())
		for _, m := range d.live() {
			instance := upgrade.Instance{
				ID: m.id(), Group: d.name(), LaunchedAt: m.Metadata.CreationTimestamp.Time, InService: m.Status.is("Ready"),
				Outdated: d.outdated(m), Untouchable: d.untouchable(), Replaces: d.replaces(m),
				Done: m.has(markDone) && m.Metadata.Annotations[markDone] == run.ID, Spare: d.spareOf(m) != nil,
			}
			if m.has(annotationPaused) {
				instance.Untouchable = "on a paused Machine"
			}
			fleet.Instances = append(fleet.Instances, instance)
		}
	}
	for _, pool := range slices.Sorted(maps.Keys(s.deferred)) {
		fleet.Groups = append(fleet.Groups, upgrade.Group{Name: "machinepool/" + pool, Role: upgrade.Worker, Hold: s.describeDeferral(pool)})
	}
	return fleet, nil
}

func (d *deployment) group() upgrade.Group {
	size := d.replicas - len(d.spares())
	group := upgrade.Group{
		Name: d.name(), Role: upgrade.Worker, Min: size, Max: size,
		Missing: d.missing(), Stale: d.stale() && d.untouchable() == "", Hold: d.describeHold(),
	}
	if d.autoscaled() {
		// Cluster API's webhook has checked them.
		group.Min, _ = strconv.Atoi(d.Metadata.Annotations[annotationMinSize])
		group.Max, _ = strconv.Atoi(d.Metadata.Annotations[annotationMaxSize])
	}
	return group
}

func (d *deployment) autoscaled() bool { return d.has(annotationMinSize) && d.has(annotationMaxSize) }

func (d *deployment) missing() int {
	wanted := d.replicas - len(upgrade.Where(d.spares(), func(v *vacancy) bool { return v.successor == nil }))
	if d.shrink != nil && slices.ContainsFunc(d.vacancies, func(v *vacancy) bool { return v.ID == d.shrink.For && v.Surge && !v.Spare }) {
		wanted-- // as it is about to be
	}
	return max(0, wanted-len(d.live()))
}
