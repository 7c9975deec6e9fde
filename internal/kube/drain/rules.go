package drain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// sidecarVolumes are the emptyDirs that well-known injectors add, and refill when a pod starts.
var sidecarVolumes = []string{
	"istio-envoy", "istio-data", "workload-socket", "credential-socket", "workload-certs",
	"linkerd-identity-end-entity", "linkerd-proxy-init-xtables-lock",
	"consul-connect-inject-data", "vault-secrets", "dapr-unix-domain-socket",
	"datadog-auto-instrumentation", "datadog-auto-instrumentation-etc",
	"kuma-init-tmp", "kuma-sidecar-tmp",
}

// Rules say what a drain does with each pod. The pre-checks ask the same rules.
type Rules struct {
	policy  upgrade.DrainPolicy
	waitFor []labels.Selector
}

// NewRules fails if a selector of the policy cannot be read.
func NewRules(policy upgrade.DrainPolicy) (Rules, error) {
	rules := Rules{policy: policy}
	for _, text := range policy.WaitFor.Selectors {
		selector, err := labels.Parse(text)
		if err != nil {
			return rules, fmt.Errorf("reading the selector %q: %w", text, err)
		}
		if selector.Empty() {
			return rules, fmt.Errorf("the selector %q would wait for every pod", text)
		}
		rules.waitFor = append(rules.waitFor, selector)
	}
	return rules, nil
}

// WaitsFor reports whether the pod is left to finish, and never evicted.
func (r Rules) WaitsFor(pod *corev1.Pod) bool {
	return kube.Movable(pod) && slices.ContainsFunc(r.waitFor, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
}

// Refusal is why a drain will not touch a node, in words that follow a pod's name.
type Refusal struct {
	Reason string
	// Remedy names the option that allows it.
	Remedy string
}

// Refuse says why the pod stops a drain, if it does. Orphan means that its DaemonSet no longer exists.
func (r Rules) Refuse(pod *corev1.Pod, orphan bool) (Refusal, bool) {
	switch {
	case kube.Finished(pod), kube.Mirror(pod), kube.SmokeTestPod(pod), pod.DeletionTimestamp != nil, r.WaitsFor(pod):
	case kube.Daemon(pod) && !orphan:
		if !r.policy.IgnoreDaemonSets {
			return Refusal{"belongs to a DaemonSet", "leave --ignore-daemonsets on"}, true
		}
	case !r.policy.Force && (orphan || metav1.GetControllerOf(pod) == nil && !kube.HandingOff(pod)):
		return Refusal{"has no controller to replace it", "move or delete it, or pass --drain-force"}, true
	case !r.policy.DeleteEmptyDirData && r.holdsData(pod):
		return Refusal{"keeps data in an emptyDir", "list the volume in drain.scratchVolumes, or pass --delete-emptydir-data"}, true
	}
	return Refusal{}, false
}

func (r Rules) holdsData(pod *corev1.Pod) bool {
	if pod.Annotations[kube.SafeToEvict] == "true" {
		return false
	}
	safe := strings.Split(strings.ReplaceAll(pod.Annotations[kube.SafeToEvict+"-local-volumes"], " ", ""), ",")
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.EmptyDir != nil &&
			!strings.HasPrefix(string(v.EmptyDir.Medium), string(corev1.StorageMediumHugePages)) &&
			v.EmptyDir.Medium != corev1.StorageMediumMemory &&
			!slices.Contains(sidecarVolumes, v.Name) &&
			!strings.HasPrefix(v.Name, "opentelemetry-auto-instrumentation") &&
			!slices.Contains(safe, v.Name) &&
			!r.policy.ScratchVolumes.Match(pod.Namespace+"/"+v.Name)
	})
}
