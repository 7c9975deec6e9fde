package workflows_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/workflows"
)

func TestAFinishedNodeFreesItsSlotAtOnce(t *testing.T) {
	s := newScene(t, 6, 2)
	s.takes["UpdateMachine w2"] = 60 * minute
	midway := s.statusAt(25 * minute)

	assert.Equal(t, 6, s.ends(upgrade.Completed).Done)
	assert.Equal(t, "w1@0 w2@10 w3@10 w4@20 w5@30 w6@40", s.timeline("Cordon"), "the others pass the slow w2")
	assert.Equal(t, 2, s.cluster.peakDown)
	assert.Equal(t, []int{2, 2, 2}, []int{midway.Done, len(midway.InFlight), midway.Pending})
	assert.Equal(t, []string{"started", "completed"}, s.cluster.notified)
	s.restored()
}

func TestTheControlPlaneGoesAsAWholeThenNodeByNodeAndThenTheWorkers(t *testing.T) {
	s := newScene(t, 1, 3)
	s.cluster.add("cp", upgrade.ControlPlane, 2)
	s.cluster.provider.ControlPlaneTimeout = upgrade.Duration(60 * minute)
	s.takes["UpgradeControlPlane"], s.takes["AwaitControlPlane"] = 20*minute, 5*minute

	s.ends(upgrade.Completed)
	assert.Equal(t, "cp1@25 cp2@35 w1@45", s.timeline("Cordon"))
}

func TestOutdatedNodesAreTaintedAfterTheCanaryAndBeforeTheNextDrain(t *testing.T) {
	s := newScene(t, 2, 1)
	s.takes["TaintOutdated"] = minute
	s.ends(upgrade.Completed)
	assert.Equal(t, "@10", s.timeline("TaintOutdated"))
	assert.Equal(t, "w1@0 w2@11", s.timeline("Cordon"))
}

func TestANodeThatIsLeftAloneMakesTheRunIncomplete(t *testing.T) {
	s := newScene(t, 3, 2)
	s.cluster.machine("w2").Health = upgrade.Unreachable
	assert.Equal(t, []upgrade.NodeNote{{Node: "w2", Reason: "unreachable"}}, s.ends(upgrade.Incomplete).LeftAlone)
}

func TestABlockerRefusesTheRunBeforeAnyNodeIsTouched(t *testing.T) {
	s := newScene(t, 2, 1)
	s.cluster.findings = []upgrade.Finding{{Check: upgrade.CheckCapacity, Severity: upgrade.Blocker}}
	assert.Contains(t, s.ends(upgrade.Refused).Reason, "capacity")
	assert.Empty(t, s.callsOf("Cordon"))
	s.restored()
}

func TestTheLoserOfTheLockUndoesNothing(t *testing.T) {
	s := newScene(t, 2, 1)
	s.fails["Lock"] = []error{final(upgrade.Locked, "held by another")}
	assert.Equal(t, "held by another", s.ends(upgrade.Refused).Reason)
	assert.Empty(t, s.callsOf("Restore"))
	assert.Empty(t, s.callsOf("Unlock"))
}

func TestAFailedPostcheckIsNotSuccess(t *testing.T) {
	s := newScene(t, 1, 1)
	s.fails["Postcheck"] = []error{final(upgrade.UpdateFailed, "w1 is back on v1.33.4")}
	assert.Equal(t, "post-check: w1 is back on v1.33.4", s.ends(upgrade.Failed).Reason)
	s.restored()
}

func TestAFailedRestoreFailsTheRunAndKeepsTheLock(t *testing.T) {
	s := newScene(t, 1, 1)
	s.at(minute, func() { s.fails["Restore"] = []error{errGaveUp} })

	status := s.ends(upgrade.Failed)
	assert.Equal(t, "restoring the cluster: gave up after repeated errors: connection refused", status.Reason)
	assert.Contains(t, status.Next, "refit cleanup prod")
	assert.True(t, s.cluster.locked)
	assert.Equal(t, []string{"started", "failed"}, s.cluster.notified)
}

func TestADeadWebhookNeitherFailsNorSlowsTheUpgrade(t *testing.T) {
	s := newScene(t, 2, 1)
	s.takes["Notify"], s.fails["Notify"] = minute, slices.Repeat([]error{errors.New("no answer")}, 1000)

	s.ends(upgrade.Completed)
	assert.Equal(t, "w1@0 w2@10", s.timeline("Cordon"))
	assert.Equal(t, "@20", s.timeline("Unlock"))
	assert.Len(t, s.callsOf("Notify"), 6, "three tries for each of two")
}

func TestAPlanOfAnUnreachableClusterSaysSoAndTakesNoLock(t *testing.T) {
	s := newScene(t, 1, 1)
	s.fails["Identify"] = slices.Repeat([]error{errors.New("connection refused")}, 1000)
	s.env.ExecuteWorkflow(workflows.PlanUpgrade, s.request)

	var plan upgrade.Plan
	require.NoError(t, s.env.GetWorkflowResult(&plan))
	require.True(t, plan.Blocked())
	assert.Contains(t, plan.Findings[0].Message, "connection refused")
	assert.Less(t, s.now(), minute, "someone is waiting for the answer")
	assert.Empty(t, s.callsOf("Lock"))
}

func TestCleanupRestoresOnlyWithTheLock(t *testing.T) {
	s := newScene(t, 1, 1)
	s.env.ExecuteWorkflow(workflows.CleanupCluster, upgrade.CleanupRequest{Cluster: "prod"})
	require.NoError(t, s.env.GetWorkflowError())
	s.restored()

	s = newScene(t, 1, 1)
	s.fails["Lock"] = []error{final(upgrade.Locked, "still running")}
	s.env.ExecuteWorkflow(workflows.CleanupCluster, upgrade.CleanupRequest{Cluster: "prod"})
	require.ErrorContains(t, s.env.GetWorkflowError(), "still running")
	assert.Empty(t, s.callsOf("Restore"))
}
