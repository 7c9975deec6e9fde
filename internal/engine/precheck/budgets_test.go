package precheck

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

func TestBudgetsThatCanNeverOpenBlock(t *testing.T) {
	r := borrow(t, workers("w1", "w2")...)
	blank := sandbox.BudgetMinAvailable("blank", "1")
	blank.Spec.MinAvailable = nil
	r.deploy(t,
		sandbox.Deployment("single", 1), sandbox.BudgetMinAvailable("single", "1"),
		sandbox.Deployment("zero", 2), sandbox.BudgetMaxUnavailable("zero", "0"),
		sandbox.Deployment("zero-percent", 2), sandbox.BudgetMaxUnavailable("zero-percent", "0%"),
		sandbox.StatefulSet("all", 2), sandbox.BudgetMinAvailable("all", "100%"),
		sandbox.Deployment("rounded", 2), sandbox.BudgetMinAvailable("rounded", "51%"),
		sandbox.Deployment("blank", 1), blank,
		sandbox.Pod("bare", "w1"), sandbox.BudgetMaxUnavailable("bare", "1"),
		sandbox.Job("job", 6),

		sandbox.Deployment("half", 2), sandbox.BudgetMinAvailable("half", "50%"),
		sandbox.Deployment("little", 1), sandbox.BudgetMaxUnavailable("little", "1%"))
	require.NoError(t, r.Create(t.Context(), sandbox.BudgetMaxUnavailable("job", "1")))

	shut := []string{"all", "bare", "blank", "job", "rounded", "single", "zero", "zero-percent"}
	// The Job is left to finish, and the single replica is handed off.
	blocking := []string{"all", "bare", "blank", "rounded", "zero", "zero-percent"}
	plan := r.await(t, upgrade.CheckBudgetImpossible, budgetLines("blocker", blocking...)...)

	t.Run("the Eviction API agrees", func(t *testing.T) {
		pods, err := r.Client.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for i := range pods.Items {
			pod := &pods.Items[i]
			assert.Equal(t, slices.Contains(shut, pod.Labels["app"]), r.tryEviction(t, pod) != nil, pod.Name)
		}
		assert.Empty(t, found(plan, upgrade.CheckBudgetExhausted))
	})
	t.Run("the pods are named", func(t *testing.T) {
		assert.Contains(t, said(plan, upgrade.CheckBudgetImpossible), "default/all can never allow the eviction of all-0, all-1: minAvailable is 100%")
	})
	t.Run("with no handoff, the budget of a single replica blocks too", func(t *testing.T) {
		plan := r.plan(t, noHandoff)
		assert.ElementsMatch(t, budgetLines("blocker", append(blocking, "single")...), found(plan, upgrade.CheckBudgetImpossible))
	})
	t.Run("a policy that gets past them makes them warnings", func(t *testing.T) {
		for _, option := range []option{
			func(r *upgrade.Run) { r.Policy.FailOnDrainError = false },
			func(r *upgrade.Run) { r.Policy.Drain.Escalate.DeletePodsAfter = upgrade.Duration(time.Minute) },
		} {
			assert.Subset(t, found(r.plan(t, option), upgrade.CheckBudgetImpossible), budgetLines("warning", blocking...))
		}
	})
	t.Run("a run that evicts none of their pods ignores them", func(t *testing.T) {
		require.NoError(t, r.AddNode(t.Context(), sandbox.Node{Name: "empty"}))
		waitForAll := func(r *upgrade.Run) { r.Policy.Drain.WaitFor.Selectors = []string{"app"} }
		assert.Empty(t, r.plan(t, naming("empty")).Findings)
		for check, option := range map[upgrade.Check]option{upgrade.CheckCordonOnly: cordonOnly, upgrade.CheckUndrainable: waitForAll} {
			plan := r.plan(t, option)
			require.Len(t, plan.Findings, 1, "but says what that means")
			assert.Equal(t, check, plan.Findings[0].Check)
			assert.False(t, plan.Blocked())
		}
	})
}

func TestBudgetsThatAreShutForNowOnlyWarn(t *testing.T) {
	r := borrow(t, workers("w1", "w2")...)
	crashing, allowed := sandbox.Deployment("crashing", 2), sandbox.Deployment("allowed", 2)
	crashing.Spec.Template.Annotations[sandbox.NeverReady] = "true"
	allowed.Spec.Template.Annotations[sandbox.NeverReady] = "true"
	alwaysAllow := sandbox.BudgetMinAvailable("allowed", "1")
	alwaysAllow.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	primary := sandbox.StatefulSet("primary", 1)
	primary.Spec.Template.Labels["cnpg.io/cluster"] = "db"
	standby := sandbox.StatefulSet("standby", 1)
	standby.Spec.Template.Labels["cnpg.io/cluster"] = "db"
	starting := sandbox.Deployment("starting", 1)
	starting.Spec.Template.Annotations[sandbox.StartDelay] = "1h"

	require.NoError(t, r.Create(t.Context(), starting))
	r.deploy(t,
		crashing, sandbox.BudgetMinAvailable("crashing", "1"),
		standby, primary, sandbox.BudgetMinAvailable("primary", "1"),
		allowed, alwaysAllow,
		sandbox.BudgetMaxUnavailable("starting", "0"),
		sandbox.DaemonSet("agent"),
		sandbox.BudgetMinAvailable("agent", "2"))

	plan := r.plan(t)
	assert.False(t, plan.Blocked())
	assert.Equal(t, budgetLines("warning", "crashing", "primary"), found(plan, upgrade.CheckBudgetExhausted))
	for _, words := range []string{"the application is already unhealthy", "unhealthyPodEvictionPolicy: AlwaysAllow", "CloudNativePG"} {
		assert.Contains(t, said(plan, upgrade.CheckBudgetExhausted), words)
	}
}

func TestADatabaseOfOneInstanceBlocksBecauseItsOperatorNeverOpensItsBudget(t *testing.T) {
	r := borrow(t, workers("w1", "w2")...)
	primary := sandbox.StatefulSet("primary", 1)
	primary.Spec.Template.Labels["cnpg.io/cluster"] = "db"
	r.deploy(t, primary, sandbox.BudgetMinAvailable("primary", "1"))

	plan := r.plan(t)
	assert.Equal(t, budgetLines("blocker", "primary"), found(plan, upgrade.CheckBudgetImpossible))
	assert.Contains(t, said(plan, upgrade.CheckBudgetImpossible), "CloudNativePG has no other instance to fail over to")
}

func TestTwoBudgetsOnOnePodBlock(t *testing.T) {
	r := borrow(t, workers("w1", "w2")...)
	second := sandbox.BudgetMaxUnavailable("second", "1")
	second.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{"web", "absent"}},
	}}
	r.deploy(t, sandbox.Deployment("web", 3), sandbox.BudgetMinAvailable("web", "1"))
	assert.Empty(t, r.plan(t).Findings)

	r.deploy(t, second)
	plan := r.plan(t)
	assert.Equal(t, budgetLines("blocker", "second", "web"), found(plan, upgrade.CheckBudgetOverlap))
	assert.Contains(t, said(plan, upgrade.CheckBudgetOverlap), "(second, web) selects pods of deployment/default/web")
}

func (r rig) tryEviction(t *testing.T, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}},
	}
	return r.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).Body(eviction).Do(t.Context()).Error()
}

func budgetLines(severity string, names ...string) []string {
	var lines []string
	for _, name := range names {
		lines = append(lines, severity+" pdb/default/"+name)
	}
	return lines
}
