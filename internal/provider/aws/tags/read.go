package tags

import (
	"context"
	"slices"

	"github.com/refit-project/refit/internal/provider/aws"
)

// filterLimit is how many values EC2 takes in the filters of one call.
const filterLimit = 200

// Read describes resources by id. Those that are gone, or are being deleted, are left out.
func Read(ctx context.Context, clients *aws.Clients, kind Kind, ids []string) ([]*Resource, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	switch kind {
	case Group:
		return readGroupsNamed(ctx, clients, ids)
	case ClassicBalancer, Balancer:
		all, err := readBalancers(ctx, clients, kind)
		return slices.DeleteFunc(all, func(r *Resource) bool { return !slices.Contains(ids, r.ID) }), err
	case SecurityGroup:
		return readWhere(ctx, clients, kind, "group-id", ids)
	}
	// Asking by filter, as one unknown id in a list of ids fails the whole call.
	return readWhere(ctx, clients, kind, string(kind)+"-id", ids)
}

// InstancesIn describes the instances, of any cluster or none, that are in one of the security groups.
func InstancesIn(ctx context.Context, clients *aws.Clients, securityGroups []string) ([]*Resource, error) {
	return readWhere(ctx, clients, Instance, "instance.group-id", securityGroups)
}

// readTagged returns at least the resources that carry the cluster's tag, some of them twice.
func readTagged(ctx context.Context, clients *aws.Clients, kind Kind, cluster string) ([]*Resource, error) {
	if kind == ClassicBalancer || kind == Balancer {
		return readBalancers(ctx, clients, kind) // these cannot be filtered
	}
	current, err := readWhere(ctx, clients, kind, "tag-key", []string{aws.TagClusterPrefix + cluster})
	if err != nil {
		return nil, err
	}
	legacy, err := readWhere(ctx, clients, kind, "tag:"+aws.TagLegacyCluster, []string{cluster})
	return append(current, legacy...), err
}

func readWhere(ctx context.Context, clients *aws.Clients, kind Kind, filter string, values []string) ([]*Resource, error) {
	if kind == Group {
		return readGroupsWhere(ctx, clients, filter, values)
	}
	var all []*Resource
	for batch := range slices.Chunk(values, filterLimit) {
		found, err := readEC2(ctx, clients.EC2, kind, filter, batch)
		if err != nil {
			return nil, Explain("reading each "+string(kind), err)
		}
		all = append(all, found...)
	}
	return all, nil
}
