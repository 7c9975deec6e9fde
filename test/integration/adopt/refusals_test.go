//go:build integration

package adopt

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/adopt"
	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

func refusesUnsafeClusters(t *testing.T, f *fixture) {
	other := aws.TagClusterPrefix + "other"
	for kind, id := range map[string]string{"instance": f.Workers[0], "volume": f.EtcdVolume, "subnet": f.Subnet} {
		f.Tag(other, "owned", id)
		f.requireBlocked(upgrade.CheckOwnership, kind+"/"+id)
		f.Untag(other, id)
	}

	f.Tag(aws.TagLegacyCluster, "other", f.VPC)
	f.requireBlocked(upgrade.CheckOwnership, "vpc/"+f.VPC)
	f.requireStepFails(adopt.StepRecord, "another cluster (other)")

	// From here the faults add up, as each has a check of its own.
	namesake, twin := f.AddVolume(), f.AddVolume()
	f.Tag(aws.TagLegacyCluster, f.as, namesake)
	f.requireBlocked(adopt.CheckNameTaken, "volume/"+namesake)

	f.Tag(aws.TagLegacyCluster, f.Name, twin)
	f.Tag("Name", f.Name+"-master-pd", twin)
	f.requireBlocked(adopt.CheckEtcdVolume, "volume/"+twin)

	f.AddInstance(f.MasterSecurityGroup, f.WorkerSecurityGroup)
	f.requireBlocked(adopt.CheckSecurityGroups, "security-group/"+f.MasterSecurityGroup)

	f.Tag(aws.TagClusterPrefix+f.Name, "owned", f.RouteTable)
	for i := range 48 {
		f.Tag(fmt.Sprint("old", i), "x", f.RouteTable)
	}
	f.requireBlocked(tags.CheckTagLimit, "route-table/"+f.RouteTable)

	_, err := f.clients.AutoScaling.SuspendProcesses(t.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: &f.Group, ScalingProcesses: []string{"Terminate"}})
	require.NoError(t, err)
	f.requireBlocked(upgrade.CheckGroups, "group/"+f.Group)

	f.Untag("Role", f.Master)
	f.requireBlocked(adopt.CheckMasters, "")
	require.NoDirExists(t, f.path(f.as))
}

func refusesLateChanges(t *testing.T, f *fixture) {
	require.NoError(t, f.finish(adopt.StepRecord))
	other := aws.TagClusterPrefix + "other"

	late := f.AddVolume()
	f.Tag(aws.TagLegacyCluster, f.Name, late)
	findings := f.plan().Findings
	require.Len(t, findings, 1)
	require.Equal(t, []string{"volume/" + late}, findings[0].Objects)

	f.Tag("Role", f.Name+"-master", f.Workers[0])
	f.requireBlocked(adopt.CheckMasters, "instance/"+f.Workers[0])
	f.requireStepFails(adopt.StepScaleGroups, "not in the record")

	f.Tag(other, "owned", f.Master)
	f.requireBlocked(upgrade.CheckOwnership, "instance/"+f.Master)
	f.requireStepFails(adopt.StepStopMasters, "another cluster (other)")
	f.requireStepFails(adopt.StepMoveTags, "another cluster (other)")
	f.Untag(other, f.Master)

	instance := f.AddInstance(f.WorkerSecurityGroup, f.BalancerSecurityGroup)
	f.requireStepFails(adopt.StepMoveTags, "two of its security groups")

	f.Tag(aws.TagLegacyCluster, f.Name, instance)
	f.Tag("Role", f.Name+"-master", instance)
	f.requireBlocked(adopt.CheckRecord, "instance/"+instance)
}
