package precheck

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/smoke"
	"github.com/refit-project/refit/internal/upgrade"
)

var failedWebhook = regexp.MustCompile(`failed calling webhook "([^"]+)"`)

// trial is what the API server said to the dry run of a pod's creation.
type trial struct {
	// admitted means that the pod, in its own namespace, got past every webhook.
	admitted bool
	// failed names the webhook that could not be called.
	failed string
}

// tryCreatingPods makes a dry run for each webhook that gates some replica. Most roles may create pods only in the smoke
// test's namespace, where a failure still counts and a success proves nothing.
func (s *Snapshot) tryCreatingPods(ctx context.Context, cluster *kube.Cluster) error {
	s.trials = make([]trial, len(s.webhooks))
	var group errgroup.Group
	group.SetLimit(parallelReviews)
	for i, hook := range s.webhooks {
		gated := slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool { return hook.Gates(pod, s.namespaces[pod.Namespace]) && kube.Replica(pod) })
		if gated < 0 {
			continue
		}
		group.Go(func() error {
			try := func(namespace string) error {
				_, err := cluster.Client.CoreV1().Pods(namespace).Create(ctx, smoke.Lookalike(s.pods[gated]), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				return err
			}
			err := try(s.pods[gated].Namespace)
			if s.trials[i].admitted = err == nil; apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot create resource") {
				err = try(kube.SmokeTestNamespace)
			}
			if match := failedWebhook.FindStringSubmatch(fmt.Sprint(err)); match != nil {
				s.trials[i].failed = match[1]
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

func (v *view) indexWebhooks() {
	v.backends, v.soleBackers = map[types.NamespacedName][]*corev1.Pod{}, map[kube.Workload]kube.Webhook{}
	for _, hook := range v.webhooks {
		service := v.serviceOf(hook)
		if service == nil {
			continue
		}
		pods := upgrade.Where(v.index.Matching(service.Namespace, kube.BackendsOf(service)), kube.Serving)
		v.backends[hook.Service] = pods
		if len(pods) == 0 || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return kube.WorkloadOf(pod) != kube.WorkloadOf(pods[0]) }) {
			continue
		}
		if _, known := v.soleBackers[kube.WorkloadOf(pods[0])]; !known || hook.Gates(pods[0], v.namespaces[service.Namespace]) {
			v.soleBackers[kube.WorkloadOf(pods[0])] = hook
		}
	}
}

func (v *view) serviceOf(hook kube.Webhook) *corev1.Service {
	for i := range v.services.Items {
		if service := &v.services.Items[i]; service.Namespace == hook.Service.Namespace && service.Name == hook.Service.Name {
			return service
		}
	}
	return nil
}

func fragileWebhooks(v *view) []upgrade.Finding {
	if len(v.pending) == 0 {
		return nil
	}
	nodesOf := v.readyBackends()
	var findings []upgrade.Finding
	for i, hook := range v.webhooks {
		service, nodes := v.serviceOf(hook), nodesOf[hook.Service]
		inCluster := hook.Service.Name != "" && (service == nil || service.Spec.Type != corev1.ServiceTypeExternalName)
		failed := slices.ContainsFunc(v.trials, func(t trial) bool { return t.failed == hook.Name })
		down := failed || inCluster && len(nodes) == 0 && !hook.Conditional && !v.trials[i].admitted
		switch {
		case down && v.evictsGatedBy(hook):
			findings = append(findings, upgrade.CheckWebhooks.Block(
				fmt.Sprintf("webhook %s does not answer and fails closed, so the pods that a drain evicts could not be created again", hook.Name),
				"repair it, or delete the webhook if it is left over", hook.Object))
		case !inCluster:
		case len(nodes) == 0:
			findings = append(findings, upgrade.CheckWebhooks.Warn(
				fmt.Sprintf("service %s has no ready backend, so its fail-closed webhooks refuse requests that the upgrade may need", hook.Service),
				"repair the service, or delete the webhook if it is left over", hook.Object))
		case len(nodes) == 1 && v.isPending[nodes[0]] && !slices.ContainsFunc(v.backends[hook.Service], v.staysUp):
			findings = append(findings, upgrade.CheckWebhooks.Warn(
				fmt.Sprintf("service %s has ready backends only on %s, so its fail-closed webhooks refuse requests while they move", hook.Service, nodes[0]),
				"run replicas on two nodes, and exempt the webhook's own namespace from it", hook.Object))
		}
	}
	return findings
}

func (v *view) evictsGatedBy(hook kube.Webhook) bool {
	return !v.run.Policy.Drain.CordonOnly && slices.ContainsFunc(v.displaced, func(pod *corev1.Pod) bool { return hook.Gates(pod, v.namespaces[pod.Namespace]) })
}

// staysUp reports whether the drains keep some pod of its workload ready throughout.
func (v *view) staysUp(pod *corev1.Pod) bool {
	return kube.Replica(pod) && !v.run.Policy.Drain.CordonOnly && v.forecast.Interrupted[kube.WorkloadOf(pod)] == ""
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
