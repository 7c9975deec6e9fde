package autoscaling

import (
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/refit-project/refit/internal/upgrade"
)

// group is an Auto Scaling group in a snapshot.
type group struct {
	described         types.AutoScalingGroup
	name              string
	min, max, desired int
	tags              tags
	role              upgrade.Role
	// owner is another cluster, if one owns the group. Nothing is written to such a group.
	owner string

	launches []launch
	// image is what the config asks for, if anything, and imageErr is why that is not known.
	image    string
	imageErr error

	// instances includes those that are detached or have terminated, and warm is the warm pool.
	instances, warm []*instance
	reservation     reservation
}

func newGroup(described types.AutoScalingGroup) *group {
	g := &group{
		described: described,
		name:      sdk.ToString(described.AutoScalingGroupName),
		min:       int(sdk.ToInt32(described.MinSize)),
		max:       int(sdk.ToInt32(described.MaxSize)),
		desired:   int(sdk.ToInt32(described.DesiredCapacity)),
		tags:      tags{},
		launches:  launchesOf(described),
	}
	for _, tag := range described.Tags {
		g.tags[sdk.ToString(tag.Key)] = sdk.ToString(tag.Value)
	}
	return g
}

func (g *group) suspended(process string) bool {
	return slices.ContainsFunc(g.described.SuspendedProcesses, func(s types.SuspendedProcess) bool {
		return sdk.ToString(s.ProcessName) == process
	})
}

// missing counts the instances that the group has yet to launch, at the least.
func (g *group) missing() int {
	if !g.countable() {
		return 0
	}
	short, heaviest := g.desired, 1
	for _, i := range g.instances {
		heaviest = max(heaviest, i.weight)
		if i.counts() {
			short -= i.weight
		}
	}
	return (max(short, 0) + heaviest - 1) / heaviest
}

// countable is false for a group that is sized in processors or memory, unless AWS says what its instances weigh.
func (g *group) countable() bool {
	unit := sdk.ToString(g.described.DesiredCapacityType)
	return unit == "" || unit == "units" ||
		slices.ContainsFunc(g.described.Instances, func(i types.Instance) bool { return i.WeightedCapacity != nil })
}

// weighted reports whether an instance may count for more than one in the group's size.
func (g *group) weighted() bool {
	if unit := sdk.ToString(g.described.DesiredCapacityType); unit != "" && unit != "units" {
		return true
	}
	policy := g.described.MixedInstancesPolicy
	return policy != nil && policy.LaunchTemplate != nil && slices.ContainsFunc(policy.LaunchTemplate.Overrides, func(o types.LaunchTemplateOverrides) bool {
		return o.WeightedCapacity != nil && *o.WeightedCapacity != "1"
	})
}

// catchingUp reports whether the group has an instance so new that EC2 does not list it.
func (g *group) catchingUp() bool {
	return slices.ContainsFunc(g.instances, func(i *instance) bool { return i.counts() && i.healthy && i.state == "" })
}

// full reports whether the group is known to have nothing more to launch.
func (g *group) full() bool { return g.countable() && g.missing() == 0 && !g.catchingUp() }

func (g *group) writable() error {
	if g.owner != "" {
		return upgrade.Failf(upgrade.UpdateFailed, "group %s belongs to the cluster %s", g.name, g.owner)
	}
	return nil
}
