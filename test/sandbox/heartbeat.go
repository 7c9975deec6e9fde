package sandbox

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

const leaseNamespace = corev1.NamespaceNodeLease

func (k *Kubelet) keepBeating(ctx context.Context) {
	// The first beat comes at random, so that kubelets that started together do not all beat at once.
	period := k.fleet.nodeGrace / 6
	for pause := rand.N(period); sleep(ctx, pause); pause = period {
		_ = k.beat(ctx) // the API server may be down; the next beat tries again
	}
}

// beat renews the lease, and corrects the node's status if the controller manager or a failed write left it wrong.
func (k *Kubelet) beat(ctx context.Context) error {
	k.mu.RLock()
	defer k.mu.RUnlock()
	node := k.fleet.nodes.get(k.uid)
	if k.stopped || node == nil {
		return nil
	}
	if err := k.renewLease(ctx); err != nil {
		return err
	}
	info := node.Status.NodeInfo
	if nodeReadiness(node) == conditionStatus(k.ready) && info.KubeletVersion == k.version && info.BootID == k.bootID {
		return nil
	}
	return k.reportNode(ctx)
}

// renewLease needs mu held.
func (k *Kubelet) renewLease(ctx context.Context) error {
	api := k.fleet.client.CoordinationV1().Leases(leaseNamespace)
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
	_, err := api.Patch(ctx, k.name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		_, err = api.Create(ctx, k.lease(), metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("renewing the lease of %s: %w", k.name, err)
	}
	return nil
}

func (k *Kubelet) lease() *coordinationv1.Lease {
	// As in a real cluster, the lease expires a little before the controller manager gives up on the node.
	seconds := int32(max(1, k.fleet.nodeGrace*5/6/time.Second))
	owner := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.name, UID: k.uid}}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: leaseNamespace, Name: k.name, OwnerReferences: ownedBy(owner)},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &k.name, LeaseDurationSeconds: &seconds, RenewTime: new(metav1.NowMicro())},
	}
}

// reportNode needs mu held.
func (k *Kubelet) reportNode(ctx context.Context) error {
	api := k.fleet.client.CoreV1().Nodes()
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	err := retry.RetryOnConflict(backoff, func() error {
		node, err := api.Get(ctx, k.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		restarted := node.Status.NodeInfo.KubeletVersion != k.version || node.Status.NodeInfo.BootID != k.bootID
		k.describe(&node.Status)
		if _, err = api.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err == nil && restarted {
			k.startedAt.Store(time.Now().Unix())
			k.fleet.revisit(k.name)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("reporting the status of %s: %w", k.name, err)
	}
	return nil
}

// describe writes the kubelet's state into a node's status.
func (k *Kubelet) describe(status *corev1.NodeStatus) {
	status.NodeInfo.KubeletVersion, status.NodeInfo.BootID = k.version, k.bootID
	status.Addresses = []corev1.NodeAddress{
		{Type: corev1.NodeInternalIP, Address: k.ip},
		{Type: corev1.NodeHostName, Address: k.name},
	}
	if k.stopped {
		return
	}
	reason := "KubeletReady"
	if !k.ready {
		reason = "KubeletNotReady"
	}
	setNodeCondition(status, corev1.NodeReady, k.ready, reason)
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		// Pressure that a test staged stays.
		staged := slices.ContainsFunc(status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == pressure && c.Status == corev1.ConditionTrue
		})
		if !staged {
			setNodeCondition(status, pressure, false, "KubeletHasNo"+string(pressure))
		}
	}
}

func setNodeCondition(status *corev1.NodeStatus, kind corev1.NodeConditionType, holds bool, reason string) {
	now := metav1.Now()
	next := corev1.NodeCondition{Type: kind, Status: conditionStatus(holds), Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
	for i, condition := range status.Conditions {
		if condition.Type == kind {
			if condition.Status == next.Status {
				next.LastTransitionTime = condition.LastTransitionTime
			}
			status.Conditions[i] = next
			return
		}
	}
	status.Conditions = append(status.Conditions, next)
}
