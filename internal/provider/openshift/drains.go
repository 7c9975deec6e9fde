package openshift

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// Draining implements provider.Drainer.
func (p *Provider) Draining(ctx context.Context, run upgrade.Run, stage upgrade.Stage) ([]provider.Draining, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return nil, err
	}
	var drains []provider.Draining
	for _, pool := range s.poolsOf(stage) {
		for _, node := range upgrade.Where(pool.nodes, draining) {
			whole, err := s.Node(ctx, node.Name) // a list leaves out who wrote what, and when
			if upgrade.CauseOf(err) == upgrade.NodeGone {
				continue
			}
			if err != nil {
				return nil, err
			}
			// The budgets of OpenShift's own pods are what keeps etcd's quorum, and Ceph's.
			drains = append(drains, provider.Draining{Node: node.Name, Since: drainBegan(whole), Protected: upgrade.Patterns{ownPods}})
		}
	}
	return drains, nil
}

// draining reports whether the node's daemon has asked for a drain, which has begun and has not finished.
func draining(node *corev1.Node) bool {
	asked := node.Annotations[desiredDrain]
	return strings.HasPrefix(asked, "drain-") && asked != node.Annotations[lastAppliedDrain] && !cordonedAt(node).IsZero()
}

// drainBegan is the later of the cordon, which may have been someone else's, and the daemon's request.
func drainBegan(node *corev1.Node) time.Time {
	times := []time.Time{cordonedAt(node)}
	for _, writer := range writersOf(node, desiredDrain) {
		if writer.Time != nil {
			times = append(times, writer.Time.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare).Add(time.Second) // both are rounded down
}

func cordonedAt(node *corev1.Node) time.Time {
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnschedulable && taint.TimeAdded != nil && node.Spec.Unschedulable {
			return taint.TimeAdded.Time
		}
	}
	return time.Time{}
}
