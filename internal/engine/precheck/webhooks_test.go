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
		objects = append(objects, webhookOn(name, admissionv1.Fail), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Port: 443}}},
		})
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
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: service},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:          "guard.example.com",
			ClientConfig:  admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: service}},
			FailurePolicy: &policy, SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{"example.com"}, APIVersions: []string{"v1"}, Resources: []string{"widgets"}},
			}},
		}},
	}
}
