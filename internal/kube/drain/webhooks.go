package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// backed is a fail-closed webhook that some pod is a backend of.
type backed struct {
	name     string
	backends labels.Selector
	// gatesItself means that without a backend, no other could be created.
	gatesItself bool
}

func (d *Drain) webhooksBackedBy(ctx context.Context, pod *corev1.Pod) (hooks []backed, err error) {
	if d.webhooks == nil {
		all, err := d.cluster.FailClosedWebhooks(ctx)
		if err != nil {
			return nil, err
		}
		d.webhooks = &all
	}
	for _, hook := range *d.webhooks {
		if hook.Service.Namespace != pod.Namespace || d.cluster.Run.Waives(upgrade.CheckWebhooks, hook.Object) {
			continue
		}
		services, err := d.servicesIn(ctx, pod.Namespace)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(services, func(service corev1.Service) bool { return service.Name == hook.Service.Name })
		if i < 0 || !kube.BackendsOf(&services[i]).Matches(labels.Set(pod.Labels)) {
			continue
		}
		namespace, err := d.cluster.Client.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading the namespace %s: %w", pod.Namespace, err)
		}
		hooks = append(hooks, backed{hook.Name, kube.BackendsOf(&services[i]), hook.Gates(pod, namespace.Labels)})
	}
	return hooks, nil
}

// lastBackendOf names one of the pod's webhooks that matters, and that has no other backend. It is "" if there is none.
func (d *Drain) lastBackendOf(ctx context.Context, g guarded, matters func(backed) bool) (string, error) {
	for _, hook := range g.webhooks {
		if !matters(hook) {
			continue
		}
		if others, err := d.cluster.View.ServingBesides(ctx, g.Pod, hook.backends, 1); others == 0 || err != nil {
			return hook.name, err
		}
	}
	return "", nil
}

// webhookThatWaitsForRoom is lastBackendOf for a pod whose replacement has found no node.
func (d *Drain) webhookThatWaitsForRoom(ctx context.Context, g guarded) (string, error) {
	if len(g.webhooks) == 0 {
		return "", nil
	}
	mayFindRoom, err := d.cluster.View.AnotherNodeSuits(ctx, g.Pod)
	if err != nil {
		return "", err
	}
	return d.lastBackendOf(ctx, g, func(hook backed) bool { return hook.gatesItself || mayFindRoom })
}

func (d *Drain) servicesIn(ctx context.Context, namespace string) ([]corev1.Service, error) {
	return remember(d.services, namespace, func() ([]corev1.Service, error) {
		services, err := d.cluster.Client.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("listing services: %w", err)
		}
		return services.Items, nil
	})
}
