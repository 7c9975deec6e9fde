package adopt

import (
	"context"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

func (a *Adopter) moveTags(ctx context.Context, record *Record) (string, error) {
	live, err := a.readAll(ctx, record)
	if err != nil {
		return "", err
	}
	// An instance may have been given another security group since the record was written.
	users, err := tags.InstancesIn(ctx, a.clients, tags.IDs(upgrade.Where(live.Of(tags.SecurityGroup), record.unmoved)))
	if err != nil {
		return "", err
	}
	if err := refusal(record.checkSecurityGroups(live, users)); err != nil {
		return "", err
	}
	return a.write(ctx, record, record.changes(live))
}

// changes is what is left of moving the cluster tag.
func (r *Record) changes(live tags.Inventory) []tags.Change {
	var changes []tags.Change
	for _, resource := range r.Resources {
		if current := live[resource.Ref]; current != nil {
			if change, needed := tags.Diff(current, resource.Tags, aws.TagClusterPrefix+r.From); needed {
				changes = append(changes, change)
			}
		}
	}
	return changes
}

func (a *Adopter) renameVolumes(ctx context.Context, record *Record) (string, error) {
	var changes []tags.Change
	for _, etcd := range record.EtcdVolumes {
		volumes, err := tags.Read(ctx, a.clients, tags.Volume, []string{etcd.ID})
		if err != nil {
			return "", err
		}
		if len(volumes) == 0 {
			return "", upgrade.Failf(upgrade.UpdateFailed, "the volume %s, which held etcd's data, no longer exists", etcd.ID)
		}
		if record.isEtcd(volumes[0]) { // any other name is the new one, or the new owner's choice
			changes = append(changes, tags.Change{Resource: volumes[0], Set: map[string]string{"Name": etcd.Name}})
		}
	}
	return a.write(ctx, record, changes)
}

// write leaves it to the next call to say that a step is done, from a fresh look.
func (a *Adopter) write(ctx context.Context, record *Record, changes []tags.Change) (string, error) {
	if len(changes) == 0 {
		return "", nil
	}
	var resources []*tags.Resource
	for _, change := range changes {
		resources = append(resources, change.Resource)
	}
	if err := refusal(record.ownedByOthers(upgrade.Where(resources, record.taken))); err != nil {
		return "", err
	}
	if _, err := tags.Write(ctx, a.clients, changes); err != nil {
		return "", err
	}
	return "AWS to show the new tags of " + upgrade.Count(len(changes), "resource"), nil
}
