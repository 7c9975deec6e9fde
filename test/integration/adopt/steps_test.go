//go:build integration

package adopt

import (
	"errors"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/adopt"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/kubeup"
)

func movesACluster(t *testing.T, f *fixture) {
	plan := f.plan()
	require.Empty(t, plan.Findings)
	require.Len(t, plan.Steps, 6)
	require.Contains(t, plan.Steps[1].Description, "workers are terminated")
	require.Contains(t, plan.Steps[2].Description, "the cluster is stopped")
	require.NoDirExists(t, f.path(f.as))

	require.NoError(t, f.run())
	f.requireAdopted()
	record := f.record()
	require.Equal(t, version, record.Version)
	require.Equal(t, []adopt.Group{{Name: f.Group, Min: 1, Max: 4, Desired: 2}}, record.Groups)
	require.Len(t, record.Resources, len(f.Lasting()))
	require.Equal(t, f.certificate, f.read(f.as, kubeup.CertificatePath))
	require.NoDirExists(t, f.path(f.as, "pki/private"))
	require.FileExists(t, f.path(f.Name, "config"))

	_, err := f.clients.AutoScaling.UpdateAutoScalingGroup(t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &f.Group, MaxSize: sdk.Int32(1), DesiredCapacity: sdk.Int32(1),
	})
	require.NoError(t, err)
	_, err = f.clients.EC2.StartInstances(t.Context(), &ec2.StartInstancesInput{InstanceIds: []string{f.Master}})
	require.NoError(t, err)
	f.Attach(f.EtcdVolume, f.Master)
	f.writes = nil
	require.True(t, f.plan().Resuming)
	require.NoError(t, f.run())
	require.Empty(t, f.writes)
	require.Equal(t, record, f.record())
}

func survivesDying(t *testing.T, f *fixture) {
	_, err := f.clients.AutoScaling.CreateOrUpdateTags(t.Context(), &autoscaling.CreateOrUpdateTagsInput{Tags: []astypes.Tag{{
		ResourceType: sdk.String("auto-scaling-group"), ResourceId: &f.Group,
		Key: sdk.String(aws.TagClusterPrefix + f.Name), Value: sdk.String("owned"), PropagateAtLaunch: sdk.Bool(false),
	}}})
	require.NoError(t, err)
	f.Tag(aws.TagClusterPrefix+f.Name, "owned", f.VPC)
	died := errors.New("died")
	f.handle = func(call *kubeup.Call) error {
		if err := call.Send(); err != nil || !call.Writes() {
			return err
		}
		return died
	}
	for err := f.run(); err != nil; err = f.run() {
		require.ErrorIs(t, err, died)
		require.Less(t, len(f.writes), 20)
	}
	f.requireAdopted()
	require.Equal(t, int32(2), f.record().Groups[0].Desired)
	for _, tag := range f.GroupNamed(f.Group).Tags {
		require.Equal(t, *tag.Key != aws.TagClusterPrefix+f.as, *tag.PropagateAtLaunch, *tag.Key)
	}
}

func waitsForAWS(t *testing.T, f *fixture) {
	require.NoError(t, f.finish(adopt.StepRecord, adopt.StepScaleGroups, adopt.StepStopMasters))
	f.writes = nil
	f.handle = func(call *kubeup.Call) error {
		err := call.Send()
		if output, ok := call.Output.(*ec2.DescribeInstancesOutput); ok {
			output.Reservations[0].Instances[0].State.Name = types.InstanceStateNameStopping
		}
		return err
	}
	for _, step := range []string{adopt.StepStopMasters, adopt.StepDetachVolumes} {
		wait, err := f.step(step)
		require.NoError(t, err)
		require.Equal(t, "the master "+f.Master+" to stop", wait)
	}
	require.Empty(t, f.writes)

	refuse := func(code string) {
		f.handle = func(call *kubeup.Call) error {
			if call.Writes() {
				return kubeup.Refusal(code, "no")
			}
			return call.Send()
		}
	}
	refuse("IncorrectState")
	wait, err := f.step(adopt.StepDetachVolumes)
	require.NoError(t, err)
	require.Equal(t, "the volume "+f.EtcdVolume+" to detach", wait)
	refuse("UnauthorizedOperation")
	_, err = f.step(adopt.StepDetachVolumes)
	require.Equal(t, upgrade.UpdateFailed, upgrade.CauseOf(err))

	f.handle = send
	require.NoError(t, f.run())
	f.requireAdopted()
}

func keepsGroupedMaster(t *testing.T, f *fixture) {
	group := f.Name + "-masters"
	master := f.AddGroup(group, 1, map[string]string{aws.TagClusterPrefix + f.Name: "owned", "k8s.io/role/control-plane": "1"})[0]
	volume := f.AddVolume()
	f.Attach(volume, master)
	_, err := f.clients.AutoScaling.SetInstanceProtection(t.Context(), &autoscaling.SetInstanceProtectionInput{
		AutoScalingGroupName: &f.Group, InstanceIds: f.Workers, ProtectedFromScaleIn: sdk.Bool(true),
	})
	require.NoError(t, err)
	f.handle = func(call *kubeup.Call) error {
		switch input := call.Input.(type) {
		case *autoscaling.DetachInstancesInput:
			require.Zero(t, *f.GroupNamed(group).MinSize, "AWS detaches nothing below the minimum")
		case *autoscaling.SetInstanceProtectionInput:
			// AWS goes on to terminate what has lost its protection. moto scales only when it is told to.
			require.NoError(t, call.Send())
			_, err := f.clients.AutoScaling.SetDesiredCapacity(t.Context(), &autoscaling.SetDesiredCapacityInput{
				AutoScalingGroupName: input.AutoScalingGroupName, DesiredCapacity: sdk.Int32(0),
			})
			return err
		}
		return call.Send()
	}
	require.NoError(t, f.run())
	f.requireAdopted()
	require.Equal(t, "stopped", f.State(master))
	require.False(t, f.Attached(volume))
	require.Empty(t, f.GroupNamed(group).Instances)
	require.Contains(t, f.record().Groups, adopt.Group{Name: group, Min: 1, Max: 4, Desired: 1})
}

func respectsSharing(t *testing.T, f *fixture) {
	f.Untag(aws.TagLegacyCluster, f.VPC, f.DHCPOptions, f.Subnet, f.RouteTable, f.EtcdVolume)
	f.Tag(aws.TagClusterPrefix+f.Name, "shared", f.Subnet, f.RouteTable)
	f.Tag(aws.TagClusterPrefix+"other", "shared", f.Subnet)
	f.Tag(aws.TagClusterPrefix+"other", "owned", f.RouteTable)
	bystander := f.AddInstance(f.WorkerSecurityGroup, f.BalancerSecurityGroup)
	findings := f.plan().Findings
	require.Len(t, findings, 1)
	require.Equal(t, []string{"route-table/" + f.RouteTable}, findings[0].Objects)

	require.NoError(t, f.run())
	for _, id := range []string{f.VPC, f.DHCPOptions, f.Gateway, f.BalancerSecurityGroup, bystander} {
		require.Empty(t, f.Tags(id), id)
	}
	require.Equal(t, "running", f.State(bystander))
	require.Equal(t, map[string]string{aws.TagClusterPrefix + f.as: "shared", aws.TagClusterPrefix + "other": "shared"}, f.Tags(f.Subnet))
	require.Equal(t, map[string]string{aws.TagClusterPrefix + f.Name: "shared", aws.TagClusterPrefix + "other": "owned"}, f.Tags(f.RouteTable))
	require.Equal(t, map[string]string{aws.TagLegacyCluster: f.as, "Name": kubeup.Zone + ".etcd-main." + f.as}, f.Tags(f.EtcdVolume))
}
