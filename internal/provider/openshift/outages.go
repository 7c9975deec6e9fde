package openshift

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// unavailable is the operator's own rule. Such a node counts against its pool's maxUnavailable, whoever is to blame.
func unavailable(node *corev1.Node) bool {
	return node.Spec.Unschedulable || !kube.Ready(node) || kube.Condition(node, corev1.NodeDiskPressure).Status == corev1.ConditionTrue
}

// unavailableSince errs on the late side.
func unavailableSince(node *corev1.Node) time.Time {
	times := []time.Time{cordonedAt(node)}
	if node.Spec.Unschedulable && times[0].IsZero() { // its taint is yet to come
		return time.Now()
	}
	for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeNetworkUnavailable, corev1.NodeDiskPressure} {
		times = append(times, kube.Condition(node, kind).LastTransitionTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// obstacles are the nodes that are Ready and yet would hold up the roll, which for the control plane cannot be called off.
func (s *state) obstacles() (nodes []*corev1.Node) {
	for _, pool := range slices.Concat(upgrade.Where(s.pools, (*pool).controlPlane), s.workerPoolsLeft()) {
		nodes = append(nodes, upgrade.Where(pool.behind(s.target), func(node *corev1.Node) bool {
			return isRegular(node) && kube.Ready(node) && unavailable(node) && !inFlight(node)
		})...)
	}
	return nodes
}

// jammed gives up on a pool that has been let go, has nothing in flight, and can start nothing. OpenShift would wait for ever.
func (s *state) jammed(p *pool) error {
	letGo, err := undoOf[intstr.IntOrString](p, markLimited)
	if letGo == nil || slices.ContainsFunc(p.nodes, inFlight) {
		return err
	}
	limit, err := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(p.Spec.MaxUnavailable, intstr.FromInt(1)), len(p.nodes), false)
	down := upgrade.Where(p.nodes, unavailable)
	if err != nil || len(down) < max(1, limit) && slices.ContainsFunc(p.outdated(s.target), func(node *corev1.Node) bool { return !unavailable(node) }) {
		return err
	}
	times := []time.Time{letGo.At}
	for _, node := range down {
		times = append(times, unavailableSince(node))
	}
	if !s.overdue(metav1.NewTime(slices.MaxFunc(times, time.Time.Compare))) {
		return nil
	}
	return upgrade.Failf(upgrade.TimedOut, "gave up after %s in which OpenShift could start no node, because these are cordoned, not Ready or short of disk: %s",
		s.run.Policy.ReadyTimeout, namesOf(down))
}
