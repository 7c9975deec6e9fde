package drain_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/kube/feed"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

func (s *scene) patchBudget(name, patch string) {
	s.t.Helper()
	_, err := s.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.must(err)
}

// addSecondBudget must follow the app's pods: a change to a pod updates only one of its budgets, so the other would never settle.
func (s *scene) addSecondBudget(app string) {
	s.t.Helper()
	second := sandbox.BudgetMinAvailable(app, "0")
	second.Name = "second"
	s.run(second)
}

func TestAShutBudgetIsNamedAndNeverBypassed(t *testing.T) {
	s := newScene(t,
		onW1("one", 1), sandbox.BudgetMinAvailable("one", "1"),
		onW1("none", 1), sandbox.BudgetMaxUnavailable("none", "0"),
		onW1("crashing", 1, annotated(sandbox.NeverReady, "true")), sandbox.BudgetMinAvailable("crashing", "1"),
		onW1("free", 1),
	)
	d := s.cordon("w1")
	d.waited = 24 * time.Hour
	waitingFor := d.waitsFor("budget one needs 1", "budget none needs 1", "budget crashing needs 1")
	assert.Regexp(t, `^pod default/crashing-\S+, which is already unhealthy \(unhealthyPodEvictionPolicy: AlwaysAllow[^;]+; pod default/none-\S+: [^;]+; pod default/one-\S+: [^;]+$`, waitingFor)
	assert.Equal(t, map[string]int{"default/free": 1}, s.Record().PodsRemoved)

	s.patchBudget("one", `{"spec": {"minAvailable": 0}}`)
	s.patchBudget("none", `{"spec": {"maxUnavailable": 1}}`)
	s.patchBudget("crashing", `{"spec": {"unhealthyPodEvictionPolicy": "`+string(policyv1.AlwaysAllow)+`"}}`)
	d.finishes()
	assert.Empty(t, s.podsOn("w1"))
}

func TestReplicasOnOneNodeLeaveAsFastAsTheirBudgetAllows(t *testing.T) {
	s := newScene(t, onW1("web", 3, together), sandbox.BudgetMaxUnavailable("web", "1"))
	s.cordon("w1").finishes()
	assert.Equal(t, 3, s.Record().PodsRemoved["default/web"])
	assert.Equal(t, 2, s.Record().LowestReady["default/web"])
}

func TestOverlappingBudgetsAreAWaitAndAreBothNamed(t *testing.T) {
	s := newScene(t, onW1("web", 1), sandbox.BudgetMinAvailable("web", "0"), sandbox.BudgetMinAvailable("other", "0"))
	s.addSecondBudget("web")
	d := s.cordon("w1")
	assert.Regexp(t, `^pod default/web-\S+: more than one disruption budget selects it: second, web$`, d.pass())
	assert.Empty(t, s.Record().PodsRemoved)

	s.must(s.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Delete(t.Context(), "second", metav1.DeleteOptions{}))
	d.finishes()
	assert.Empty(t, s.podsOn("w1"))
}

func TestAWebhooksDenialIsAWaitWhateverItsCode(t *testing.T) {
	s := newScene(t, sandbox.Pod("kafka", "w1"))
	s.policy.Drain.Force = true
	hook := s.deny()

	d := s.cordon("w1")
	for _, code := range []int{200, 400, 401, 403, 404, 409, 410, 422, 429, 500, 503, 504} {
		hook.code.Store(int32(code))
		waitingFor := d.pass()
		assert.Equal(t, `pod default/kafka: admission webhook "guard.example.com" denied the request: not now (`+strconv.Itoa(code)+")", waitingFor)
	}
	hook.Close()
	d.waitsFor("pod default/kafka", `failed calling webhook "guard.example.com"`)

	s.must(s.Client.CoreV1().Pods(metav1.NamespaceDefault).Delete(t.Context(), "kafka", metav1.DeleteOptions{}))
	d.finishes()
}

func TestAWebhookIsToldThatWatchingAPlatformsDrainIsADryRun(t *testing.T) {
	s := newScene(t, onW1("vm", 1))
	hook := s.deny()
	hook.code.Store(allow)
	_, _, err := drain.Watch(t.Context(), s.held, upgrade.Escalation{}, "w1", nil, 0)
	s.must(err)
	assert.True(t, hook.dryRun.Load())
	assert.Equal(t, []string{"vm"}, s.appsOn("w1"))
}

func TestANamesakeThatCameBackElsewhereIsNotEvicted(t *testing.T) {
	db := sandbox.StatefulSet("db", 1)
	sandbox.PreferNode(&db.Spec.Template.Spec, "w1")
	s := newScene(t, db)
	hook := s.deny()
	d := s.cordon("w1")

	// The eviction is held up on its way, while the pod moves.
	arrived, release := make(chan struct{}), make(chan struct{})
	hook.before.Store(new(func() { close(arrived); <-release }))
	hook.code.Store(allow)
	passed := make(chan error)
	go func() {
		_, err := d.Pass(t.Context(), 0)
		passed <- err
	}()
	<-arrived
	s.must(s.Client.CoreV1().Pods(db.Namespace).Delete(t.Context(), "db-0", metav1.DeleteOptions{}))
	s.await("db-0 to come back on w2", func() bool { return len(s.appsOn("w2")) == 1 })
	close(release)

	s.must(<-passed)
	d.finishes()
	assert.Equal(t, 1, s.Record().PodsRemoved["default/db"])
}

func TestADrainHearsWhenTheBudgetOfOneOfItsPodsChanges(t *testing.T) {
	s := newScene(t, onW1("web", 1), sandbox.BudgetMinAvailable("web", "1"))
	topics, err := s.held.View.DrainTopics(t.Context(), "w1")
	s.must(err)
	others := slices.DeleteFunc(topics, func(topic feed.Topic) bool { return !strings.HasPrefix(string(topic), "budget") })
	changes, stop, err := s.held.View.Subscribe(t.Context(), others...)
	s.must(err)
	defer stop()

	s.patchBudget("web", `{"spec": {"minAvailable": 0}}`)
	s.await("word of the change", func() bool { return len(changes) > 0 })
}

func TestABudgetWhoseStatusIsStaleIsCountedAgain(t *testing.T) {
	old, promoted := sandbox.Pod("old", "w2"), sandbox.Pod("promoted", "w1")
	old.Labels["role"], promoted.Labels["role"] = "primary", "primary"
	budget := sandbox.BudgetMinAvailable("primary", "1")
	budget.Spec.Selector.MatchLabels = map[string]string{"role": "primary"}
	s := newScene(t, old, promoted, budget)
	s.policy.Drain.Force = true
	s.await("the budget to open", func() bool {
		current, err := s.Client.PolicyV1().PodDisruptionBudgets(budget.Namespace).Get(t.Context(), budget.Name, metav1.GetOptions{})
		return err == nil && current.Status.DisruptionsAllowed == 1
	})
	d := s.cordon("w1")
	thaw, err := s.FreezeControllers()
	s.must(err)
	defer thaw()
	s.patch("old", `{"metadata": {"labels": {"role": "replica"}}}`)
	s.must(s.held.View.CatchUp(t.Context(), "w2"))

	assert.Equal(t, "pod default/promoted: The disruption budget primary needs 1 healthy pods, and would be left with 0", d.pass())
	assert.Empty(t, s.Record().PodsRemoved)
	s.patch("old", `{"metadata": {"labels": {"role": "primary"}}}`)
	d.finishes()
}

func TestTheDefaultTimeoutCountsFromTheEndOfAGracePeriodAndAnotherFromTheStart(t *testing.T) {
	patient := onW1("patient", 1, slowToStop)
	patient.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(4800))
	s := newScene(t, patient)
	d := s.cordon("w1")
	d.pass()
	d.waited = time.Hour
	assert.Greater(t, d.Timeout().Std(), 4800*time.Second)
	assert.Regexp(t, `^pod default/patient-\S+ to stop$`, d.pass())
	assert.Equal(t, new(int64(4800)), s.podsOn("w1")[0].DeletionGracePeriodSeconds)

	s.policy.Drain.Timeout = upgrade.Duration(time.Minute)
	assert.Equal(t, s.policy.Drain.Timeout, s.cordon("w1").Timeout())
}

func TestTheDefaultTimeoutEndsADrainThatMakesNoProgress(t *testing.T) {
	s := newScene(t, onW1("web", 1), sandbox.BudgetMinAvailable("web", "1"))
	d := s.cordon("w1")
	d.pass()
	_, err := d.Pass(t.Context(), 15*time.Minute)
	assert.Equal(t, upgrade.TimedOut, upgrade.CauseOf(err))
	assert.ErrorContains(t, err, "gave up after 15m0s of waiting for pod default/web-")
}

func TestABudgetThatTakesANewPodForItsEvictedNamesakeSaysSo(t *testing.T) {
	set := sandbox.StatefulSet("db", 2)
	sandbox.PreferNode(&set.Spec.Template.Spec, "w1")
	s := newScene(t, set, sandbox.BudgetMaxUnavailable("db", "1"))
	remember := func(pods string) {
		_, err := s.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Patch(t.Context(), "db", types.MergePatchType,
			[]byte(`{"status": {"disruptionsAllowed": 0, "disruptedPods": `+pods+`}}`), metav1.PatchOptions{}, "status")
		s.must(err)
	}
	remember(`{"db-1": "` + time.Now().UTC().Format(time.RFC3339) + `"}`)
	d := s.cordon("w1")
	d.waitsFor("Kubernetes counts pod db-1 as evicted, for at most 2 minutes")
	assert.Empty(t, s.Record().PodsRemoved)

	remember("null")
	d.finishes()
	assert.Equal(t, 1, s.Record().LowestReady["default/db"])
}

func TestADrainThatOnlyLooksEvictsNothing(t *testing.T) {
	s := newScene(t, onW1("web", 1))
	d := s.cordon("w1")
	d.OnlyLooks = true
	_, err := d.Pass(t.Context(), 0)
	assert.EqualError(t, err, "w1 has pods to evict")
	assert.Equal(t, []string{"web"}, s.appsOn("w1"))
}
