package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/upgrade"
)

// takeSmokeBaseline comes before the first change, so that only a regression fails the run.
func (u *clusterUpgrade) takeSmokeBaseline(ctx workflow.Context) error {
	if !u.Run.Policy.SmokeTest.Enabled {
		return nil
	}
	return u.smokeTest(ctx, "before the upgrade", acts.TakeSmokeBaseline, u.Run, u.Found.work())
}

// smokeTestCluster is the step that holds the nodes of the baseline to it.
func (u *clusterUpgrade) smokeTestCluster(when string) step {
	return func(ctx workflow.Context) error {
		if !u.Run.Policy.SmokeTest.Enabled || len(u.Failures) > 0 {
			return nil
		}
		return u.smokeTest(ctx, when, acts.SmokeTestCluster, u.Run)
	}
}

func (u *clusterUpgrade) smokeTest(ctx workflow.Context, when string, activity any, args ...any) error {
	name := "the smoke test " + when
	for {
		var tested activities.SmokeTested
		err := workflow.ExecuteActivity(patient(ctx), activity, args...).Get(ctx, &tested)
		switch cause := causeOf(err); {
		case err == nil:
			u.noteSmokeTest(ctx, name, tested)
			return nil
		case cause != upgrade.SmokeTestFailed && cause != upgrade.TimedOut:
			return err
		case !u.Run.Policy.FailOnValidateError:
			u.event(ctx, "%s failed, and that was waived: %s", name, describe(err))
			return nil
		}
		if err := u.stuck(ctx, doing(name+" failed", err)); err != nil {
			return err
		}
		if err := u.sitOutPause(ctx); err != nil {
			return err
		}
	}
}

func (u *clusterUpgrade) noteSmokeTest(ctx workflow.Context, name string, tested activities.SmokeTested) {
	for _, warning := range tested.AddOns {
		u.warn(ctx, warning)
	}
	if tested.Passed > 0 {
		u.event(ctx, "%s passed on %s", name, upgrade.Count(tested.Passed, "node"))
	}
	if tested.NotTested != "" {
		u.warn(ctx, name+": "+tested.NotTested)
	}
}

// takeSmokeBaseline notes what the named node can do, if this is one of the machines that get a smoke test of their own.
func (n *nodeUpgrade) takeSmokeBaseline(ctx workflow.Context, name string) error {
	node := n.job.Node
	if !n.policy.SmokeTest.Enabled || name == "" || !node.Canary && !node.Broken && node.Role != upgrade.ControlPlane {
		return nil
	}
	return n.do(ctx, "smoke baseline", &n.smokeLevel, acts.NodeSmokeBaseline, name)
}

func (n *nodeUpgrade) smokeTest(ctx workflow.Context) error {
	if n.smokeLevel == upgrade.Untested {
		return nil
	}
	var tested activities.SmokeTested
	err := n.do(ctx, "smoke test", &tested, acts.SmokeTestNode, n.smokeLevel)
	if tested.NotTested != "" {
		n.result.Warnings = append(n.result.Warnings, "the smoke test: "+tested.NotTested)
	}
	return err
}
