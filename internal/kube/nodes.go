package kube

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

const (
	// BootTime is how long a new machine may take to be Ready before it counts as down.
	BootTime = 10 * time.Minute
	// settleTime is how long a node that fell NotReady during a run may just be slow to notice that
	// the API server is back.
	settleTime = time.Minute

	labelRoleControlPlane = "node-role.kubernetes.io/control-plane"
	labelRoleEtcd         = "node-role.kubernetes.io/etcd"
)

// poolLabels are the common platforms' labels for a node's pool, in the order that they are tried.
var poolLabels = []string{
	"refit.dev/pool",
	"eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name",
	"karpenter.sh/nodepool",
	"kops.k8s.io/instancegroup",
	"cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool",
	"doks.digitalocean.com/node-pool",
	"worker.gardener.cloud/pool",
}

// PoolOf names the node's pool.
func PoolOf(node *corev1.Node, policy upgrade.Policy) string {
	labels := poolLabels
	if policy.PoolLabel != "" {
		labels = []string{policy.PoolLabel}
	}
	for _, label := range labels {
		if pool := node.Labels[label]; pool != "" {
			return pool
		}
	}
	return upgrade.DefaultPool
}

// RoleOf counts a node that runs only etcd as control plane too.
func RoleOf(node *corev1.Node) upgrade.Role {
	if servesAPI(node) || hasLabel(node, labelRoleEtcd) {
		return upgrade.ControlPlane
	}
	return upgrade.Worker
}

var apiRoleLabels = []string{
	labelRoleControlPlane,
	"node-role.kubernetes.io/master",       // before 1.24
	"node-role.kubernetes.io/controlplane", // RKE
	"node-role.kubernetes.io/api-server",   // kops
}

func servesAPI(node *corev1.Node) bool {
	return slices.ContainsFunc(apiRoleLabels, func(label string) bool { return hasLabel(node, label) })
}

func hasLabel(node *corev1.Node, label string) bool {
	value, present := node.Labels[label]
	return present && value != "false"
}

// Ignored reports whether the node is neither upgraded nor counted.
func Ignored(node *corev1.Node) bool { return node.Labels[LabelIgnore] == "true" }

// VersionOf is the kubelet's version, or the zero Version if it reports none that can be read.
func VersionOf(node *corev1.Node) upgrade.Version {
	version, _ := upgrade.ParseVersion(node.Status.NodeInfo.KubeletVersion)
	return version
}

// AddressOf is the node's internal IP, or else its external one.
func AddressOf(node *corev1.Node) string {
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				return address.Address
			}
		}
	}
	return ""
}

// Condition returns one of the node's conditions, or the zero value.
func Condition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	i := slices.IndexFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	if i < 0 {
		return corev1.NodeCondition{}
	}
	return node.Status.Conditions[i]
}

// Ready reports the node's own word, which outlives a dead kubelet by most of a minute.
func Ready(node *corev1.Node) bool {
	return Condition(node, corev1.NodeReady).Status == corev1.ConditionTrue &&
		Condition(node, corev1.NodeNetworkUnavailable).Status != corev1.ConditionTrue
}

// Unreachable reports whether the cluster has given up hearing from the node's kubelet.
func Unreachable(node *corev1.Node) bool {
	return Condition(node, corev1.NodeReady).Status == corev1.ConditionUnknown
}

// Booting reports whether the node is young, uncordoned and has never been Ready.
func Booting(node *corev1.Node) bool {
	created, ready := node.CreationTimestamp.Time, Condition(node, corev1.NodeReady)
	neverReady := ready.Reason == "NodeStatusNeverUpdated" ||
		!Unreachable(node) && !ready.LastTransitionTime.After(created.Add(time.Second))
	return ready.Status != corev1.ConditionTrue && neverReady && !node.Spec.Unschedulable && time.Since(created) < BootTime
}

func healthOf(node *corev1.Node, lease *coordinationv1.Lease, runStart time.Time) upgrade.Health {
	changed := Condition(node, corev1.NodeReady).LastTransitionTime.Time
	switch {
	case Ready(node) && (lease == nil || Unexpired(lease)):
		return upgrade.Healthy
	case Booting(node):
		return upgrade.Booting
	case Ready(node), changed.After(runStart) && time.Since(changed) < settleTime:
		return upgrade.Unsettled
	case Unreachable(node):
		return upgrade.Unreachable
	}
	return upgrade.NotReady
}

// Lease reads a node's heartbeat. It is nil if the node has none.
func (c *Cluster) Lease(ctx context.Context, node string) (*coordinationv1.Lease, error) {
	lease, err := c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	if IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the lease of %s: %w", node, err)
	}
	return lease, nil
}

// RenewedAt is the time of the last heartbeat by the kubelet's clock, or zero.
func RenewedAt(lease *coordinationv1.Lease) time.Time {
	if lease == nil || lease.Spec.RenewTime == nil {
		return time.Time{}
	}
	return lease.Spec.RenewTime.Time
}

// Unexpired reports whether the kubelet has been heard from in time.
func Unexpired(lease *coordinationv1.Lease) bool {
	return lease != nil && lease.Spec.LeaseDurationSeconds != nil &&
		time.Since(RenewedAt(lease)) < time.Duration(*lease.Spec.LeaseDurationSeconds)*time.Second
}

var placeKey = regexp.MustCompile(`(?i)zone|region|location|datacenter|rack$|^kubernetes\.io/(os|arch)$`)

// NamesPlace reports whether a label says where a node is, or of what kind, as against which one it is.
func NamesPlace(key string) bool { return placeKey.MatchString(key) }
