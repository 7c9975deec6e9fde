//go:build integration

package autoscaling_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	asg "github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/cloud"
	"github.com/refit-project/refit/test/sandbox"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

func aFullGroupSurgesAndASecondRunFindsNothing(w *world) {
	ids := w.workers(cloud.Group{Desired: 2, Suspended: []string{"AlarmNotification"}})
	want := w.Group("workers")
	w.prepare("workers")
	w.surge(ids[0])
	successor := w.successor(ids[0])
	require.Len(w, w.Instances("workers"), 3)
	require.True(w, w.instance(ids[0]).Outdated)
	require.Equal(w, ids[0], w.instance(successor).Replaces)

	require.Equal(w, successor, w.replace("workers", ids[0], true))
	require.True(w, w.instance(successor).Done)
	require.Empty(w, w.instance(successor).Replaces)
	w.replace("workers", ids[1], true)
	require.Equal(w, 3, w.end())

	want.Version = "2"
	require.Equal(w, want, w.Group("workers"))
	w.requireNothingToDo()
	require.Zero(w, w.end())
}

func anInstanceDrainsFromItsBalancersBeforeItEnds(w *world) {
	classic, v2 := w.cluster.AddClassicBalancer("old-style"), w.cluster.AddTargetGroup("web")
	ids := w.workers(cloud.Group{Desired: 1, Balancers: []string{classic, v2}})
	w.SetDrainTime(4 * time.Second)
	successor := w.replace("workers", ids[0], false)
	require.Len(w, w.Terminations(), 1)
	require.Empty(w, w.UnsafeTerminations())
	require.Equal(w, []string{successor}, w.Targets(v2))
}

func theOnlyAPIServerStaysInItsBalancer(w *world) {
	api := w.cluster.AddTargetGroup("api")
	ids := w.workers(cloud.Group{Role: cloud.ControlPlane, Desired: 1, Balancers: []string{api}})
	w.withdraw(ids[0])
	require.Equal(w, ids, w.Targets(api))
}

func aGroupPicksNoVictimsDuringTheRun(w *world) {
	ids := w.workers(cloud.Group{Desired: 4})
	w.prepare("workers")
	w.Change("workers", func(g *cloud.Group) { g.Zones = []string{cloud.ZoneA, cloud.ZoneB} })
	w.replace("workers", ids[3], true)
	require.Len(w, w.Terminations(), 1)
	w.Change("workers", func(g *cloud.Group) { g.Suspended = nil })
	w.eventually(func() bool { return len(w.Terminations()) > 1 })
}

func aGroupThatARunLeftUnevenIsKeptFromRebalancing(w *world) {
	ids := w.workers(cloud.Group{Desired: 2, Zones: []string{cloud.ZoneA, cloud.ZoneB}})
	w.replace("workers", ids[0], true)
	last := w.replace("workers", ids[1], true) // the zones are even, so AWS may pick either
	w.end()
	require.Equal(w, []string{"AZRebalance"}, w.Group("workers").Suspended)
	require.Contains(w, w.roster().Groups[0].Hold, "2 instances more in "+cloud.ZoneA)
	require.Contains(w, w.findings()[0].Message, "keeps AZRebalance suspended")

	w.run.ID = "second"
	w.replace("workers", last, true)
	w.end()
	require.Empty(w, w.Group("workers").Suspended)
	require.Len(w, w.Terminations(), 3)
	w.requireNothingToDo()
}

func (w *world) crowded() (ids []string) {
	for _, i := range w.roster().Instances {
		if i.Crowded {
			ids = append(ids, i.ID)
		}
	}
	return ids
}

// The owner has suspended AZRebalance, so nothing else would ever even the zones out.
func eveningOutEndsWhenItDoesNotHelp(w *world) {
	ids := w.workers(cloud.Group{Desired: 2, Zones: []string{cloud.ZoneA, cloud.ZoneB}, Suspended: []string{"AZRebalance"}})
	w.replace("workers", ids[0], true)
	require.Empty(w, w.crowded())
	w.replace("workers", ids[1], true)
	crowded := w.crowded()
	require.Len(w, crowded, 1)

	w.Change("workers", func(g *cloud.Group) { g.FullZone = cloud.ZoneB })
	w.replace("workers", crowded[0], true)
	require.Empty(w, w.crowded())
	w.end()
	w.requireNothingToDo()
}

func aGroupThatWasUnevenBeforeIsNotHeld(w *world) {
	ids := w.workers(cloud.Group{Desired: 2})
	for _, id := range ids {
		w.Protect(id)
	}
	w.Change("workers", func(g *cloud.Group) { g.Zones = []string{cloud.ZoneA, cloud.ZoneB} })
	before := w.Group("workers")
	w.prepare("workers")
	w.end()
	w.requireAsBefore(before, ids)
}

func aLatticeHealthCheckEndsNoInstanceInItsDrain(w *world) {
	lattice := w.cluster.AddLatticeTargetGroup()
	ids := w.workers(cloud.Group{Desired: 1, HealthCheck: "EBS,VPC_LATTICE", Balancers: []string{lattice}})
	w.prepare("workers")
	w.FailChecks(lattice, ids[0]) // its pods have left
	w.replace("workers", ids[0], true)
	require.Equal(w, "TerminateInstanceInAutoScalingGroup", w.Terminations()[0].By)
	w.end()
	require.Empty(w, w.Group("workers").Suspended)
}

func aSuspensionOfTheOwnersIsKept(w *world) {
	ids := w.workers(cloud.Group{Desired: 1, Suspended: []string{"AZRebalance"}})
	before := w.Group("workers")
	w.prepare("workers")
	w.end()
	w.requireAsBefore(before, ids)
}

func anAutoscalersInstancesAreNotTakenForSuccessors(w *world) {
	ids := w.workers(cloud.Group{Min: 1, Desired: 1, Max: 5})
	w.prepare("workers")
	w.Change("workers", func(g *cloud.Group) { g.Desired += 2 })
	w.eventually(func() bool { return len(w.running("workers")) == 3 })
	earlier, launched := w.running("workers"), time.Now().Unix()
	w.eventually(func() bool { return time.Now().Unix() > launched+2 })
	w.configure(w.config)
	require.NotContains(w, earlier, w.replace("workers", ids[0], true))
	w.end()
	require.Equal(w, 3, w.Group("workers").Desired)
}

func aGroupThatShrankOwesNoSuccessor(w *world) {
	ids := w.workers(cloud.Group{Desired: 2, Max: 2})
	w.Change("workers", func(g *cloud.Group) { g.LaunchError = "No capacity." })
	w.remove(ids[0])
	w.Change("workers", func(g *cloud.Group) { g.Desired, g.LaunchError = 1, "" })
	require.Empty(w, w.successor(ids[0]))
	w.replace("workers", ids[1], true)
}

func anInstanceThatVanishedStillGetsItsSuccessor(w *world) {
	ids := w.workers(cloud.Group{Desired: 1})
	w.prepare("workers")
	w.Reclaim(ids[0])
	w.eventually(func() bool { return len(w.running("workers")) == 1 })
	w.configure(w.config)
	require.Equal(w, w.running("workers")[0], w.replace("workers", ids[0], true))
	w.remove("i-0123456789abcdef0")
}

func aSuccessorThatDiesIsFollowedByAnother(w *world) {
	ids := w.workers(cloud.Group{Desired: 1})
	w.surge(ids[0])
	first := w.successor(ids[0])
	w.Reclaim(first)
	w.eventually(func() bool { return w.instance(first).ID == "" })
	require.NotContains(w, []string{"", first}, w.successor(ids[0]))
}

func aSuccessorThatNeverPassedIsKnownToTheNextRun(w *world) {
	ids := w.workers(cloud.Group{Desired: 1})
	w.remove(ids[0])
	broken := w.successor(ids[0])
	w.end()
	require.Equal(w, []string{broken + " has refit.dev/replaces"}, w.Leftovers())
	w.run.ID = "second"
	require.Equal(w, ids[0], w.instance(broken).Replaces)
	w.replace("workers", broken, true)
	w.end()
	w.requireNothingToDo()
}

func aWarmPoolIsRefreshedAndItsSparesSucceed(w *world) {
	ids := w.workers(cloud.Group{Desired: 1, WarmPool: 1})
	require.Len(w, w.roster().Instances, 1)
	w.prepare("workers")
	w.eventually(func() bool { return len(w.running("workers")) == 2 })
	spare, launched := w.Instances("workers")[1], time.Now().Unix()
	require.Equal(w, w.next, spare.Image)
	w.eventually(func() bool { return time.Now().Unix() > launched+2 })
	require.Equal(w, spare.ID, w.replace("workers", ids[0], true))
	w.end()
	w.requireNothingToDo()
}

func anInstanceThatKopsLeftDetachedIsRemoved(w *world) {
	ids := w.workers(cloud.Group{Desired: 1})
	_, err := w.AWS.EC2.CreateTags(w.Context(), &ec2.CreateTagsInput{Resources: ids, Tags: []ec2types.Tag{{Key: new("kops.k8s.io/detached-from-asg"), Value: new("workers")}}})
	require.NoError(w, err)
	_, err = w.AWS.AutoScaling.DetachInstances(w.Context(), &asg.DetachInstancesInput{AutoScalingGroupName: new("workers"), InstanceIds: ids, ShouldDecrementDesiredCapacity: sdk.Bool(false)})
	require.NoError(w, err)
	require.Contains(w, w.outdated(), ids[0])
	w.surge(ids[0])
	require.Empty(w, w.successor(ids[0]))
	w.remove(ids[0])
	require.NotContains(w, w.running("workers"), ids[0])
}

func eachInstanceHasANodeThatOutlivesIt(w *world) {
	cluster := sandboxtest.Borrow(w.T)
	w.Bridge(cluster)
	ids := w.workers(cloud.Group{Desired: 1})
	successor := w.replace("workers", ids[0], true)
	w.await(func(ctx context.Context) (string, error) {
		node, err := cluster.Client.CoreV1().Nodes().Get(ctx, successor, metav1.GetOptions{})
		if err == nil {
			require.Equal(w, successor, w.provider.InstanceID(node.Spec.ProviderID))
			require.Equal(w, sandbox.NewVersion, node.Status.NodeInfo.KubeletVersion)
		}
		return "", err
	})
	_, err := cluster.Client.CoreV1().Nodes().Get(w.Context(), ids[0], metav1.GetOptions{})
	require.NoError(w, err)
	require.Len(w, w.UnsafeTerminations(), 1, "nothing here cordons, and the record has to show it")
}

func anInstanceTakesTrafficUntilItsSuccessorDoes(w *world) {
	web := w.cluster.AddTargetGroup("web")
	ids := w.workers(cloud.Group{Desired: 2, Balancers: []string{web}})
	w.surge(ids[0])
	w.FailChecks(web, w.successor(ids[0]))
	waitingFor, err := w.provider.Withdraw(w.Context(), w.run, ids[0])
	require.NoError(w, err)
	require.Contains(w, waitingFor, "to pass the health check of target group web")
	require.Subset(w, w.Targets(web), ids)

	w.FailChecks(web, ids[1]) // so it is a node's pods that make it healthy
	w.withdraw(ids[0])
}

func aSuccessorThatTakesNoTrafficDoesNotExcuseTheNext(w *world) {
	web := w.cluster.AddTargetGroup("web")
	ids := w.workers(cloud.Group{Desired: 2, Balancers: []string{web}})
	w.FailChecks(web, w.replace("workers", ids[0], false))
	launched := time.Now().Unix()
	w.eventually(func() bool { return time.Now().Unix() > launched+1 }) // AWS's times are to the second
	w.surge(ids[1])
	w.FailChecks(web, w.successor(ids[1]))
	waitingFor, err := w.provider.Withdraw(w.Context(), w.run, ids[1])
	require.NoError(w, err)
	require.Contains(w, waitingFor, "to pass the health check")
}

func aSurgedInstanceEndsThroughItsGroupWhichRunsItsHooks(w *world) {
	ids := w.workers(cloud.Group{Desired: 1})
	w.replace("workers", ids[0], true)
	require.Equal(w, "TerminateInstanceInAutoScalingGroup", w.Terminations()[0].By)
	require.Equal(w, []int{1, 1}, []int{w.Group("workers").Desired, w.Group("workers").Max})
}

func anInstanceThatDiesInItsSurgeDoesNotLeaveTheGroupLarger(w *world) {
	ids := w.workers(cloud.Group{Desired: 2})
	var successors []string
	for _, id := range ids {
		w.surge(id)
		successors = append(successors, w.successor(id))
	}
	for _, id := range ids {
		w.Reclaim(id)
	}
	w.eventually(func() bool { return len(w.running("workers")) == 4 && w.instance(ids[1]).ID == "" })
	w.remove(ids[0]) // and the other's turn was cancelled
	w.end()
	require.ElementsMatch(w, successors, w.running("workers"))
	require.Equal(w, []int{2, 2}, []int{w.Group("workers").Desired, w.Group("workers").Max})
}

func aSurgeThatAnAutoscalerTakesBackIsAskedForAgain(w *world) {
	ids := w.workers(cloud.Group{Desired: 1})
	w.Change("workers", func(g *cloud.Group) { g.LaunchError = "No capacity." })
	w.surge(ids[0])
	w.Change("workers", func(g *cloud.Group) { g.Desired, g.LaunchError = 1, "" })
	require.NotEmpty(w, w.successor(ids[0]))
	w.remove(ids[0])
	require.Equal(w, 1, w.Group("workers").Desired)
}

// The first release surged every group so, and its marks may remain.
func anInstanceThatSurgedByDetachingIsRemovedOrPutBack(w *world) {
	ids := w.workers(cloud.Group{Desired: 2})
	request := fmt.Sprintf("step=surge run=first since=%d tried=%[1]d protected=false", time.Now().Unix())
	_, err := w.AWS.EC2.CreateTags(w.Context(), &ec2.CreateTagsInput{Resources: ids, Tags: []ec2types.Tag{
		{Key: new("refit.dev/group"), Value: new("workers")}, {Key: new("refit.dev/replacing"), Value: &request},
	}})
	require.NoError(w, err)
	w.surge(ids[1])
	successor := w.replace("workers", ids[0], true)
	w.end()
	require.Len(w, w.Calls("DetachInstances"), 2)
	require.ElementsMatch(w, []string{ids[1], successor}, w.running("workers"))
	require.Equal(w, 2, w.Group("workers").Desired)
	require.Empty(w, w.Leftovers())
}

func anInstanceThatAHookHoldsIsListedAsTerminating(w *world) {
	ids := w.workers(cloud.Group{Desired: 2, TerminationHook: time.Hour})
	w.prepare("workers")
	w.await(func(ctx context.Context) (string, error) {
		_, err := w.provider.Remove(ctx, w.run, ids[0])
		return "", err
	})
	w.eventually(func() bool { return slices.Equal(ids[:1], w.roster().Terminating) })
	require.Zero(w, w.instance(ids[0]))
}
