package precheck

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/upgrade"
)

// webhook is a Service without which the API server refuses some requests.
type webhook struct {
	object  string
	service types.NamespacedName
}

func fragileWebhooks(v *view) []upgrade.Finding {
	if len(v.pending) == 0 {
		return nil
	}
	backends, services := v.readyBackends(), map[types.NamespacedName]corev1.ServiceType{}
	for i := range v.services.Items {
		service := &v.services.Items[i]
		services[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = service.Spec.Type
	}

	var findings []upgrade.Finding
	for _, hook := range v.failClosed() {
		nodes := backends[hook.service]
		switch {
		case services[hook.service] == corev1.ServiceTypeExternalName:
		case len(nodes) == 0:
			findings = append(findings, upgrade.CheckWebhooks.Warn(
				fmt.Sprintf("service %s has no ready backend, so its fail-closed webhooks refuse requests that the upgrade may need", hook.service),
				"repair the service, or delete the webhook if it is left over", hook.object))
		case len(nodes) == 1 && v.isPending[nodes[0]]:
			findings = append(findings, upgrade.CheckWebhooks.Warn(
				fmt.Sprintf("service %s has ready backends only on %s, so its fail-closed webhooks refuse requests while they move", hook.service, nodes[0]),
				"run replicas on two nodes with a disruption budget, and exempt the webhook's own namespace from it", hook.object))
		}
	}
	return findings
}

func (v *view) failClosed() []webhook {
	var hooks []webhook
	add := func(object string, policy *admissionv1.FailurePolicyType, service *admissionv1.ServiceReference, rules int) {
		if ptr.Deref(policy, admissionv1.Fail) == admissionv1.Fail && service != nil && rules > 0 {
			hooks = append(hooks, webhook{object, types.NamespacedName{Namespace: service.Namespace, Name: service.Name}})
		}
	}
	for _, config := range v.validating.Items {
		for _, w := range config.Webhooks {
			add("validatingwebhookconfiguration/"+config.Name, w.FailurePolicy, w.ClientConfig.Service, len(w.Rules))
		}
	}
	for _, config := range v.mutating.Items {
		for _, w := range config.Webhooks {
			add("mutatingwebhookconfiguration/"+config.Name, w.FailurePolicy, w.ClientConfig.Service, len(w.Rules))
		}
	}
	return hooks
}

// readyBackends maps each Service that has EndpointSlices to the nodes of its ready backends. Two are enough to know.
func (v *view) readyBackends() map[types.NamespacedName][]string {
	backends := map[types.NamespacedName][]string{}
	for i := range v.endpoints.Items {
		slice := &v.endpoints.Items[i]
		service := types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
		nodes := backends[service]
		for _, endpoint := range slice.Endpoints {
			node := ptr.Deref(endpoint.NodeName, "")
			if ptr.Deref(endpoint.Conditions.Ready, true) && len(nodes) < 2 && !slices.Contains(nodes, node) {
				nodes = append(nodes, node)
			}
		}
		backends[service] = nodes
	}
	return backends
}
