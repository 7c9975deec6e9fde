package adopt

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

// survey reads the cluster, and returns the record that it would get and what stands in the way.
func (a *Adopter) survey(ctx context.Context, as string, version upgrade.Version) (*Record, []upgrade.Finding, error) {
	found, err := tags.Find(ctx, a.clients, a.cluster)
	if err != nil {
		return nil, nil, err
	}
	namesakes, err := tags.Find(ctx, a.clients, as)
	if err != nil {
		return nil, nil, err
	}
	securityGroups := upgrade.Where(found.Of(tags.SecurityGroup), moves)
	users, err := tags.InstancesIn(ctx, a.clients, tags.IDs(securityGroups))
	if err != nil {
		return nil, nil, err
	}
	for _, group := range securityGroups {
		// Kubernetes makes no load balancer while an instance has the cluster tag on two of its groups.
		if group.Parent != nil && slices.ContainsFunc(users, func(user *tags.Resource) bool { return slices.Contains(user.Uses, group.Ref) }) {
			group.Standing = tags.Unrelated
		}
	}
	record := &Record{Format: format, Name: as, From: a.cluster, Region: a.region(), Version: version}
	record.fill(found)
	return record, slices.Concat(
		record.checkName(namesakes), record.checkMasters(found), record.checkOwners(found), record.checkGroups(found),
		record.checkSecurityGroups(found, users), record.checkRoom(found), record.checkEtcd(found), record.checkLoneWorkers(found),
	), nil
}

func (r *Record) fill(found tags.Inventory) {
	groupOf := memberships(found)
	for _, resource := range found.All() {
		if !moves(resource) {
			continue
		}
		switch resource.Kind {
		case tags.Group:
			g := resource.Group
			r.Groups = append(r.Groups, Group{resource.ID, sdk.ToInt32(g.MinSize), sdk.ToInt32(g.MaxSize), sdk.ToInt32(g.DesiredCapacity)})
		case tags.Instance:
			group := groupOf[resource.ID]
			if r.isMaster(resource, group) {
				r.addMaster(resource, group, found)
			} else if group != nil {
				continue // it will be terminated
			}
		case tags.Volume:
			if r.isEtcd(resource) {
				r.EtcdVolumes = append(r.EtcdVolumes, EtcdVolume{resource.ID, sdk.ToString(resource.Volume.AvailabilityZone) + ".etcd-main." + r.Name})
			}
		}
		r.Resources = append(r.Resources, Resource{resource.Ref, r.newTags(resource)})
	}
}

func (r *Record) addMaster(instance, group *tags.Resource, found tags.Inventory) {
	master := Master{ID: instance.ID}
	if group != nil {
		master.Group = group.ID
	}
	for _, device := range instance.Instance.BlockDeviceMappings {
		if device.Ebs == nil || sdk.ToString(device.DeviceName) == sdk.ToString(instance.Instance.RootDeviceName) {
			continue
		}
		id := sdk.ToString(device.Ebs.VolumeId)
		master.Volumes = append(master.Volumes, id)
		// The cluster's data moves with it, tagged or not. Volumes come after instances, so fill has yet to see this one.
		if volume := found[tags.Ref{Kind: tags.Volume, ID: id}]; volume != nil && volume.Unclaimed() && r.isEtcd(volume) {
			volume.Standing, volume.Parent = tags.Owned, instance
		}
	}
	r.Masters = append(r.Masters, master)
}

// newTags keeps the form and the value of the cluster tags that the resource, or else its parent, has.
func (r *Record) newTags(resource *tags.Resource) map[string]string {
	if resource.Parent != nil {
		return r.newTags(resource.Parent)
	}
	set := map[string]string{}
	if resource.Tags[aws.TagLegacyCluster] == r.From {
		set[aws.TagLegacyCluster] = r.Name
	}
	if value, ok := resource.Tags[aws.TagClusterPrefix+r.From]; ok {
		set[aws.TagClusterPrefix+r.Name] = value
	}
	return set
}

// isMaster goes by the instance's role, or that of its group, which may be nil.
func (r *Record) isMaster(instance, group *tags.Resource) bool {
	_, master := instance.Tags["k8s.io/role/master"]
	_, controlPlane := instance.Tags["k8s.io/role/control-plane"]
	return master || controlPlane || instance.Tags["Role"] == r.From+"-master" ||
		instance.Tags["sigs.k8s.io/cluster-api-provider-aws/role"] == "control-plane" ||
		group != nil && r.isMaster(group, nil)
}

func (r *Record) isEtcd(volume *tags.Resource) bool {
	return volume.Tags["Name"] == r.From+"-master-pd"
}

func moves(r *tags.Resource) bool { return r.Standing == tags.Owned || r.Standing == tags.Shared }

// memberships maps an instance's id to its group.
func memberships(found tags.Inventory) map[string]*tags.Resource {
	groupOf := map[string]*tags.Resource{}
	for _, group := range found.Of(tags.Group) {
		for _, id := range group.Used(tags.Instance) {
			groupOf[id] = group
		}
	}
	return groupOf
}
