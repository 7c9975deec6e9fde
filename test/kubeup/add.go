package kubeup

import (
	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/test/cloud"
)

// Tag sets a tag on EC2 resources.
func (c *Cluster) Tag(key, value string, ids ...string) {
	_, err := c.clients.EC2.CreateTags(c.t.Context(), &ec2.CreateTagsInput{Resources: ids, Tags: []types.Tag{{Key: &key, Value: &value}}})
	require.NoError(c.t, err)
}

// Untag removes a tag from EC2 resources.
func (c *Cluster) Untag(key string, ids ...string) {
	_, err := c.clients.EC2.DeleteTags(c.t.Context(), &ec2.DeleteTagsInput{Resources: ids, Tags: []types.Tag{{Key: &key}}})
	require.NoError(c.t, err)
}

// AddInstance runs an instance with no tags.
func (c *Cluster) AddInstance(securityGroups ...string) string {
	run, err := c.clients.EC2.RunInstances(c.t.Context(), &ec2.RunInstancesInput{
		ImageId: sdk.String(image), MinCount: sdk.Int32(1), MaxCount: sdk.Int32(1), SubnetId: &c.Subnet, SecurityGroupIds: securityGroups,
	})
	require.NoError(c.t, err)
	return *run.Instances[0].InstanceId
}

// AddVolume makes a volume with no tags.
func (c *Cluster) AddVolume() string {
	volume, err := c.clients.EC2.CreateVolume(c.t.Context(), &ec2.CreateVolumeInput{AvailabilityZone: sdk.String(Zone), Size: sdk.Int32(20)})
	require.NoError(c.t, err)
	return *volume.VolumeId
}

// Attach gives an instance its one data volume.
func (c *Cluster) Attach(volume, instance string) {
	_, err := c.clients.EC2.AttachVolume(c.t.Context(), &ec2.AttachVolumeInput{VolumeId: &volume, InstanceId: &instance, Device: sdk.String("/dev/sdb")})
	require.NoError(c.t, err)
}

// AddGroup makes a group of between 1 and 4 instances, whose tags go on to them, and returns its members.
func (c *Cluster) AddGroup(name string, size int32, tags map[string]string) []string {
	ctx, client := c.t.Context(), c.clients.AutoScaling
	_, err := client.CreateLaunchConfiguration(ctx, &autoscaling.CreateLaunchConfigurationInput{
		LaunchConfigurationName: &name, ImageId: sdk.String(image), InstanceType: sdk.String("t2.micro"), SecurityGroups: []string{c.WorkerSecurityGroup},
	})
	require.NoError(c.t, err)
	input := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &name, LaunchConfigurationName: &name, VPCZoneIdentifier: &c.Subnet,
		MinSize: sdk.Int32(1), DesiredCapacity: &size, MaxSize: sdk.Int32(4),
	}
	for key, value := range tags {
		input.Tags = append(input.Tags, astypes.Tag{Key: &key, Value: &value, PropagateAtLaunch: sdk.Bool(true)})
	}
	_, err = client.CreateAutoScalingGroup(ctx, input)
	require.NoError(c.t, err)
	var members []string
	for _, member := range c.GroupNamed(name).Instances {
		members = append(members, *member.InstanceId)
	}
	return members
}

// AddClassicBalancer makes a classic load balancer.
func (c *Cluster) AddClassicBalancer(name, securityGroup string, tags map[string]string) {
	input := &elb.CreateLoadBalancerInput{
		LoadBalancerName: &name, Subnets: []string{c.Subnet}, SecurityGroups: []string{securityGroup},
		Listeners: []elbtypes.Listener{{Protocol: sdk.String("TCP"), LoadBalancerPort: 443, InstancePort: sdk.Int32(443)}},
	}
	for key, value := range tags {
		input.Tags = append(input.Tags, elbtypes.Tag{Key: &key, Value: &value})
	}
	_, err := c.clients.ELB.CreateLoadBalancer(c.t.Context(), input)
	require.NoError(c.t, err)
}

func (c *Cluster) buildBalancer() {
	balancer, err := c.clients.ELBv2.CreateLoadBalancer(c.t.Context(), &elbv2.CreateLoadBalancerInput{
		Name: sdk.String(c.Name + "-web"), SecurityGroups: []string{c.BalancerSecurityGroup},
		Subnets: []string{c.Subnet, c.addSubnet("172.20.1.0/24", cloud.Region+"b")},
		Tags:    []elbv2types.Tag{{Key: sdk.String(aws.TagClusterPrefix + c.Name), Value: sdk.String("owned")}},
	})
	require.NoError(c.t, err)
	c.Balancer = *balancer.LoadBalancers[0].LoadBalancerArn
}
