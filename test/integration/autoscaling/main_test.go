//go:build integration

// Package autoscaling_test drives the Auto Scaling provider against a test account.
package autoscaling_test

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/refit-project/refit/test/cloud"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// behaviours are subtests so that they can share an emulator, which is slow to start. Each has its own account.
var behaviours = []func(*world){
	aRollSurvivesACrashAfterEachWrite,
	anUndoSurvivesACrashAfterEachWrite,
	aVersionMadeJustBeforeACrashIsCleanedUp,
	readsThatLagChangeNothing,
	throttlingIsWaitedOut,
	expiredCredentialsPassAndADenialIsFinal,
	aWideWindowSharesReadsAndNoSuccessor,

	sparesOutliveARollAndAreNoSuccessors,
	sparesSurviveACrashAfterEachWrite,
	sparesOutliveAnUndoneSurgeWhileReadsLag,
	sparesThatNeverLaunchAreNotMissedAndAreCalledOff,
	aSpareThatArrivesAsItIsCalledOffCostsNoOldInstance,
	aSpareThatDiesIsFollowedByAnother,
	releasingKeepsWhatAnAutoscalerAddedDuringACrash,
	aPlaceThatAnAutoscalerTookAwayIsNotTakenTwice,

	aFullGroupSurgesAndASecondRunFindsNothing,
	anInstanceDrainsFromItsBalancersBeforeItEnds,
	anInstanceTakesTrafficUntilItsSuccessorDoes,
	aSuccessorThatTakesNoTrafficDoesNotExcuseTheNext,
	aSurgedInstanceEndsThroughItsGroupWhichRunsItsHooks,
	anInstanceThatDiesInItsSurgeDoesNotLeaveTheGroupLarger,
	aSurgeThatAnAutoscalerTakesBackIsAskedForAgain,
	anInstanceThatSurgedByDetachingIsRemovedOrPutBack,
	withoutSurgeASuccessorHasToTakeTraffic,
	aNewcomerOnTheNewImageExcusesNoSuccessor,
	aSuccessorNeedNotPassWhatItsPredecessorFailed,
	healthThatGoesByPodsIsKnownToTheEndOfTheRoll,
	anInstanceLeavesALatticeTargetGroupAndIsPutBack,
	aWeightedGroupDetachesOnlyWhereThatIsHarmless,
	aDetachedInstanceIsNotDrainedUntilItsSuccessorTakesTraffic,
	aSurgeInItsGroupMindsNeitherTerminationProtectionNorALostImage,
	theEmptiestZoneGetsItsSuccessorWithNoDetaching,
	theOnlyAPIServerStaysInItsBalancer,
	aGroupPicksNoVictimsDuringTheRun,
	aGroupThatARunLeftUnevenIsKeptFromRebalancing,
	eveningOutEndsWhenItDoesNotHelp,
	aGroupThatWasUnevenBeforeIsNotHeld,
	aLatticeHealthCheckEndsNoInstanceInItsDrain,
	aSuspensionOfTheOwnersIsKept,
	anAutoscalersInstancesAreNotTakenForSuccessors,
	aGroupThatShrankOwesNoSuccessor,
	anInstanceThatVanishedStillGetsItsSuccessor,
	aSuccessorThatDiesIsFollowedByAnother,
	aSuccessorThatNeverPassedIsKnownToTheNextRun,
	aWarmPoolIsRefreshedAndItsSparesSucceed,
	anInstanceThatKopsLeftDetachedIsRemoved,
	eachInstanceHasANodeThatOutlivesIt,
	anInstanceThatAHookHoldsIsListedAsTerminating,

	aCancelledSurgeLeavesAFullGroupAsItWas,
	anInstanceThatIsGivenBackIsNotTakenForUnhealthy,
	anInstanceThatWasTakenForUnhealthyIsCleared,
	anInstanceThatIsNotBackInItsBalancerKeepsHealthChecksSuspended,
	aLaunchThatFailsIsExplainedAndCalledOff,
	callingOffKeepsWhatAnAutoscalerAskedFor,
	aSurplusThatDiesByItselfDoesNotLeaveTheGroupLarger,
	aSuccessorThatArrivesAsItIsCalledOffCostsNoOldInstance,

	aFailedCanaryPutsTheOldImageBack,
	aCommittedImageIsNotRolledBack,
	groupsThatShareLatestChangeOnlyInTheirTurn,
	groupsThatShareDefaultChangeOnlyInTheirTurn,
	eachOverrideIsStagedAndRolledBack,
	aVersionPublishedDuringTheRunStopsIt,
	aParameterIsReadOnceForARun,
	anImageThatATemplateNamesByParameterIsResolved,
	aNewVersionKeepsTheSnapshotsOfDataDisks,

	groupsAreFoundByEitherTagOnEveryPage,
	anInstanceIsJudgedByItsOwnOverride,
	anInstanceIsJudgedByItsLaunchConfiguration,
	aProtectedInstanceIsLeftUnlessTheConfigSaysOtherwise,
	anotherClustersGroupIsNeverWritten,

	groupsThatCannotRollBlockTheRun,
	imagesThatCannotWorkBlockTheRun,
	aMissingPermissionBlocksTheRun,
}

func TestProvider(t *testing.T) {
	moto := cloud.StartMoto(t)
	// They mostly wait, so more run at once than -parallel would allow.
	slots := make(chan struct{}, 12)
	var tests sync.WaitGroup
	for _, behaviour := range behaviours {
		name := runtime.FuncForPC(reflect.ValueOf(behaviour).Pointer()).Name()
		slots <- struct{}{}
		tests.Go(func() {
			defer func() { <-slots }()
			t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) { behaviour(newWorld(t, moto)) })
		})
	}
	tests.Wait()
}
