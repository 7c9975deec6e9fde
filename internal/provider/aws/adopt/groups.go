package adopt

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

// How many instances one call takes.
const (
	detachLimit     = 20
	protectionLimit = 50
)

// scaleGroups empties the groups. Masters leave theirs first, or they would be terminated, perhaps with their volumes.
func (a *Adopter) scaleGroups(ctx context.Context, record *Record) (string, error) {
	groups, err := a.readUnmoved(ctx, record, tags.Group, record.ids(tags.Group))
	if err != nil {
		return "", err
	}
	findings, err := a.checkMembers(ctx, record, groups)
	if err != nil {
		return "", err
	}
	if err := refusal(findings); err != nil {
		return "", err
	}
	var waits []string
	for _, group := range groups {
		masters := slices.DeleteFunc(slices.Clone(group.Group.Instances), func(i types.Instance) bool { return !record.hasMaster(sdk.ToString(i.InstanceId)) })
		switch g := group.Group; {
		case len(masters) > 0:
			err = a.releaseMasters(ctx, g, masters)
			waits = append(waits, "the masters to leave the group "+group.ID)
		case len(g.Instances) > 0 || sdk.ToInt32(g.MaxSize) > 0:
			err = a.empty(ctx, g)
			waits = append(waits, "the group "+group.ID+" to scale to zero from "+upgrade.Count(len(g.Instances), "instance"))
		}
		if err != nil {
			return "", err
		}
	}
	return upgrade.List(waits), nil
}

// checkMembers looks at what scaling would terminate, as members come and go after the record is written.
func (a *Adopter) checkMembers(ctx context.Context, record *Record, groups []*tags.Resource) ([]upgrade.Finding, error) {
	inventory := tags.Inventory{}
	var ids []string
	for _, group := range groups {
		inventory[group.Ref] = group
		ids = append(ids, group.Used(tags.Instance)...)
	}
	members, err := tags.Read(ctx, a.clients, tags.Instance, ids)
	if err != nil {
		return nil, err
	}
	groupOf := memberships(inventory)
	unknown := upgrade.Where(members, func(i *tags.Resource) bool { return record.isMaster(i, groupOf[i.ID]) && !record.hasMaster(i.ID) })
	return slices.Concat(
		record.ownedByOthers(upgrade.Where(members, record.taken)), record.checkGroups(inventory),
		tags.About(unknown, CheckMasters.Block(
			"a group has a master that is not in the record, and scaling to zero would terminate it",
			"move the record aside, keeping it for the groups' former sizes, and adopt again")),
	), nil
}

func (a *Adopter) releaseMasters(ctx context.Context, group *types.AutoScalingGroup, masters []types.Instance) error {
	name := group.AutoScalingGroupName
	if sdk.ToInt32(group.MinSize) > 0 { // AWS detaches nothing below the minimum
		_, err := a.clients.AutoScaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: name, MinSize: sdk.Int32(0)})
		if err != nil {
			return tags.Explain("lowering the minimum of the group "+*name, err)
		}
	}
	for batch := range slices.Chunk(inService(masters), detachLimit) {
		_, err := a.clients.AutoScaling.DetachInstances(ctx, &autoscaling.DetachInstancesInput{
			AutoScalingGroupName: name, InstanceIds: batch, ShouldDecrementDesiredCapacity: sdk.Bool(true),
		})
		if err != nil && !outdated(err) {
			return tags.Explain("taking the masters out of the group "+*name, err)
		}
	}
	return nil
}

func (a *Adopter) empty(ctx context.Context, group *types.AutoScalingGroup) error {
	name, zero := group.AutoScalingGroupName, sdk.Int32(0)
	if sdk.ToInt32(group.MaxSize) > 0 {
		_, err := a.clients.AutoScaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: name, MinSize: zero, MaxSize: zero, DesiredCapacity: zero,
		})
		if err != nil {
			return tags.Explain("scaling the group "+*name+" to zero", err)
		}
	}
	protected := slices.DeleteFunc(slices.Clone(group.Instances), func(i types.Instance) bool { return !sdk.ToBool(i.ProtectedFromScaleIn) })
	for batch := range slices.Chunk(inService(protected), protectionLimit) {
		_, err := a.clients.AutoScaling.SetInstanceProtection(ctx, &autoscaling.SetInstanceProtectionInput{
			AutoScalingGroupName: name, InstanceIds: batch, ProtectedFromScaleIn: sdk.Bool(false),
		})
		if err != nil && !outdated(err) {
			return tags.Explain("lifting scale-in protection in the group "+*name, err)
		}
	}
	return nil
}

// inService leaves out the members that are on their way in or out, for which AWS refuses both calls.
func inService(members []types.Instance) []string {
	var ids []string
	for _, member := range members {
		if member.LifecycleState == types.LifecycleStateInService {
			ids = append(ids, sdk.ToString(member.InstanceId))
		}
	}
	return ids
}

// outdated reports whether AWS refused because a member has moved on since it was described, as it has when the SDK
// repeats a call whose answer was lost. Only the message tells that from other invalid requests.
func outdated(err error) bool {
	if aws.ErrorCode(err) != "ValidationError" {
		return false
	}
	return strings.Contains(err.Error(), "not part of") || strings.Contains(err.Error(), "is not in")
}
