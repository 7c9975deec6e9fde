package kube

import (
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Webhook is an admission webhook without which the API server refuses some requests.
type Webhook struct {
	// Object is its configuration, as findings write it.
	Object string
	Name   string
	// Service is empty for a webhook that is called by URL.
	Service types.NamespacedName
	// Conditional means that expressions, which refit does not evaluate, may exempt a request.
	Conditional bool

	onPodCreation       bool
	namespaces, objects *metav1.LabelSelector
}

// FailClosedWebhooks lists both the validating and the mutating ones.
func (c *Cluster) FailClosedWebhooks(ctx context.Context) (hooks []Webhook, err error) {
	api := c.Client.AdmissionregistrationV1()
	validating, err := api.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing validating webhooks: %w", err)
	}
	mutating, err := api.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing mutating webhooks: %w", err)
	}
	add := func(object string, w admissionv1.ValidatingWebhook) {
		if ptr.Deref(w.FailurePolicy, admissionv1.Fail) != admissionv1.Fail || len(w.Rules) == 0 {
			return
		}
		hook := Webhook{
			Object: object, Name: w.Name, Conditional: len(w.MatchConditions) > 0,
			onPodCreation: slices.ContainsFunc(w.Rules, matchesPodCreation), namespaces: w.NamespaceSelector, objects: w.ObjectSelector,
		}
		if service := w.ClientConfig.Service; service != nil {
			hook.Service = types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
		}
		hooks = append(hooks, hook)
	}
	for _, config := range validating.Items {
		for _, w := range config.Webhooks {
			add("validatingwebhookconfiguration/"+config.Name, w)
		}
	}
	for _, config := range mutating.Items {
		for _, w := range config.Webhooks {
			add("mutatingwebhookconfiguration/"+config.Name, admissionv1.ValidatingWebhook{
				Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy,
				NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
			})
		}
	}
	return hooks, nil
}

func matchesPodCreation(rule admissionv1.RuleWithOperations) bool {
	return namesOrAll(rule.Operations, admissionv1.Create) && namesOrAll(rule.APIGroups, "") && namesOrAll(rule.APIVersions, "v1") &&
		(namesOrAll(rule.Resources, "pods") || slices.Contains(rule.Resources, "*/*") || slices.Contains(rule.Resources, "pods/*")) &&
		ptr.Deref(rule.Scope, admissionv1.AllScopes) != admissionv1.ClusterScope
}

func namesOrAll[T ~string](values []T, value T) bool {
	return slices.Contains(values, value) || slices.Contains(values, "*")
}

// Gates reports whether a pod like this one, in a namespace with those labels, can only be created while the webhook answers.
func (w Webhook) Gates(pod *corev1.Pod, namespace labels.Set) bool {
	return w.onPodCreation && selects(w.namespaces, namespace) && selects(w.objects, pod.Labels)
}

// selects relies on the API server, which fills in a webhook's missing selector with one that matches everything.
func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// BackendsOf selects a Service's pods, within its namespace.
func BackendsOf(service *corev1.Service) labels.Selector {
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return labels.Nothing()
	}
	return labels.SelectorFromValidatedSet(service.Spec.Selector)
}
