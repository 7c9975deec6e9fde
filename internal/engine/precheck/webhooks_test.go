package precheck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

func TestFailClosedWebhooksThatTheRollTakesDownAreNamed(t *testing.T) {
	r := borrow(t, append(workers("w1", "w2"), sandbox.Node{Name: "new", Version: sandbox.NewVersion})...)
	objects := []sandbox.Object{
		webhookOn("missing", admissionv1.Fail), webhookOn("fails-open", admissionv1.Ignore), webhookOn("external", admissionv1.Fail),
		&corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "external"},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "policy.invalid"},
		},
	}
	for name, nodes := range map[string][]string{"none": nil, "one": {"w1"}, "huddled": {"w2", "w2"}, "spread": {"w1", "w2"}, "spared": {"new"}} {
		for i, node := range nodes {
			pod := sandbox.Pod(name, node)
			pod.Name += string(rune('a' + i))
			objects = append(objects, pod)
		}
		objects = append(objects, webhookOn(name, admissionv1.Fail), sandbox.Service(name))
	}
	r.deploy(t, objects...)

	const named = "warning validatingwebhookconfiguration/"
	eventually(t, func(c *assert.CollectT) {
		plan, err := planAs(t.Context(), r.Kubeconfig, newRun())
		require.NoError(c, err)
		assert.Equal(c, []string{named + "huddled", named + "missing", named + "none", named + "one"}, found(plan, upgrade.CheckWebhooks))
		for _, words := range []string{"default/none has no ready backend", "default/one has ready backends only on w1", "default/huddled has ready backends only on w2"} {
			assert.Contains(c, said(plan, upgrade.CheckWebhooks), words)
		}
	})
}

// webhookOn guards a resource that does not exist, so the API server never calls it.
func webhookOn(service string, policy admissionv1.FailurePolicyType) sandbox.Object {
	hook := sandbox.Webhook(service, "example.com", "widgets")
	hook.Webhooks[0].FailurePolicy = &policy
	return hook
}

func TestAWebhookThatGatesItsOwnOnlyPodBlocksUnlessThatIsHandedOff(t *testing.T) {
	r := borrow(t, workers("w1", "w2")...)
	r.deploy(t, sandbox.Deployment("guard", 1), sandbox.Service("guard"), sandbox.UncalledPodWebhook("guard"))
	r.await(t, upgrade.CheckWebhooks)

	plan := r.plan(t, noHandoff)
	assert.Equal(t, []string{"blocker validatingwebhookconfiguration/guard"}, found(plan, upgrade.CheckWebhooks))
	assert.Contains(t, said(plan, upgrade.CheckWebhooks), "without which it could not be created again, and it gets no handoff: drain.handoff is off")
}

func TestAWebhookThatAlreadyRefusesPodsBlocks(t *testing.T) {
	r := borrow(t, workers("w1", "w2")...)
	exempting := sandbox.Webhook("exempting", "", "pods")
	exempting.Webhooks[0].NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"guarded": "true"}}
	r.deploy(t, sandbox.Deployment("web", 3))
	r.deploy(t, exempting)
	assert.Equal(t, []string{"warning validatingwebhookconfiguration/exempting"}, found(r.plan(t), upgrade.CheckWebhooks))

	byURL := sandbox.Webhook("by-url", "", "pods") // which only the dry run can tell
	byURL.Webhooks[0].ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://127.0.0.1:1/")}
	r.deploy(t, byURL)
	r.await(t, upgrade.CheckWebhooks, "warning validatingwebhookconfiguration/exempting", "blocker validatingwebhookconfiguration/by-url")
}
