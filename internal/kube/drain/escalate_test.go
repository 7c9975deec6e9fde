package drain_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

const withFinalizer = `{"metadata": {"finalizers": ["example.com/unowned"]}}`

func TestPodsAreDeletedDespiteTheirBudgetsOnlyAfterTheSetTime(t *testing.T) {
	s := newScene(t, onW1("web", 1, slowToStop), sandbox.BudgetMinAvailable("web", "1"),
		onW1("twice", 1), sandbox.BudgetMinAvailable("twice", "0"))
	s.addSecondBudget("twice")
	s.policy.Drain.Escalate.DeletePodsAfter = upgrade.Duration(time.Minute)

	d := s.cordon("w1")
	d.waited = time.Minute - time.Second
	d.waitsFor("disruption budget web", "more than one disruption budget")
	assert.Empty(t, s.Record().PodsRemoved)

	d.waited = time.Minute
	d.pass()
	assert.Empty(t, s.appsOn("w1"))
	assert.Regexp(t, `^deleted pod default/twice-\S+, which could not be evicted for 1m\S*; deleted pod default/web-`, upgrade.Clauses(d.Notes))
	assert.Regexp(t, `pod default/web-\S+ to stop`, d.pass(), "it keeps its grace period")
}

func TestAFinalizerIsNamedAndStrippedOnlyOnRequest(t *testing.T) {
	s := newScene(t, sandbox.Pod("held", "w1"), onW1("stopping", 1, slowToStop))
	s.patch("held", withFinalizer)
	s.patch("stopping", withFinalizer)
	s.policy.Drain.Force = true
	const held = "pod default/held, which is held by the finalizer example.com/unowned"

	d := s.cordon("w1")
	d.waited = 24 * time.Hour
	d.waitsFor(held)
	s.await("the kubelet to be done with it", func() bool { return *s.podsOn("w1")[0].DeletionGracePeriodSeconds == 0 })
	assert.Equal(t, held, d.pass(), "a pod that is still stopping is not held")

	s.policy.Drain.Escalate.StripFinalizersAfter = upgrade.Duration(time.Minute)
	d = s.cordon("w1")
	assert.Equal(t, held, d.pass())
	d.waited = time.Minute
	d.pass()
	assert.Regexp(t, `^pod default/stopping-\S+ to stop$`, d.pass())
	assert.Equal(t, []string{"stripped the finalizer example.com/unowned from pod default/held"}, d.Notes)
}

func TestAnEscalationOrHandoffThatIsDeniedIsAWait(t *testing.T) {
	s := newScene(t, sandbox.Pod("held", "w2"), sandbox.Pod("guarded", "w1"), rollingOnW1("single", 1))
	s.patch("held", withFinalizer)
	s.policy.Drain.Force, s.policy.Drain.Handoff = true, upgrade.HandoffRequired
	s.policy.Drain.Escalate = upgrade.Escalation{DeletePodsAfter: 1, StripFinalizersAfter: 1}
	w1, w2 := s.cordon("w1"), s.cordon("w2")
	w2.pass()
	s.await("the kubelet to be done with it", func() bool { return *s.podsOn("w2")[0].DeletionGracePeriodSeconds == 0 })
	s.deny(admissionv1.Delete, admissionv1.Update)

	assert.Contains(t, w1.pass(), "which cannot be handed off: ")
	w1.waited, w2.waited = time.Minute, time.Minute
	assert.Contains(t, w1.pass(), "pod default/guarded, which cannot be deleted either: admission webhook")
	assert.Regexp(t, "held by the finalizer example.com/unowned: .*admission webhook", w2.pass())
	assert.Empty(t, append(w1.Notes, w2.Notes...), "nothing was done, so nothing is reported")
}
