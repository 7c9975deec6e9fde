package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// AddNode registers nodes, starts their kubelets, and waits until pods can be scheduled on them.
// If the Node object exists and its kubelet is stopped, the new machine takes the object over, as a real one would.
func (c *Cluster) AddNode(ctx context.Context, nodes ...Node) error {
	kubelets := make([]*Kubelet, len(nodes))
	for i, node := range nodes {
		var err error
		if kubelets[i], err = c.fleet.register(ctx, node); err != nil {
			return fmt.Errorf("adding node %s: %w", node.Name, err)
		}
	}
	for i, k := range kubelets {
		if nodes[i].Booting {
			continue
		}
		if err := waitFor(ctx, "node "+k.name, k.joined); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleet) register(ctx context.Context, n Node) (*Kubelet, error) {
	if old := f.kubelet(n.Name); old != nil {
		old.mu.RLock()
		stopped := old.stopped
		old.mu.RUnlock()
		if !stopped {
			return nil, errors.New("a kubelet of that name is running")
		}
		old.retire()
	}
	k, node := f.newKubelet(n)
	node, err := f.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		if err = k.reportNode(ctx); err == nil {
			node, err = f.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		}
	}
	if err != nil {
		return nil, err
	}
	k.uid = node.UID
	if err := k.renewLease(ctx); err != nil {
		return nil, err
	}
	if n.ControlPlane {
		for _, pod := range mirrorPods(node, k.version) {
			_, err := f.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
			if err != nil && !apierrors.IsAlreadyExists(err) {
				return nil, fmt.Errorf("creating %s: %w", pod.Name, err)
			}
		}
	}
	f.run(k)
	return k, nil
}

// newKubelet also returns the Node that the kubelet would register.
func (f *fleet) newKubelet(n Node) (*Kubelet, *corev1.Node) {
	serial := f.nodeSerial.Add(1)
	k := &Kubelet{
		fleet:        f,
		name:         n.Name,
		ip:           fmt.Sprintf("127.1.%d.%d", serial>>8&0xff, serial&0xff),
		controlPlane: n.ControlPlane,
		ready:        !n.Booting,
		servicesDead: n.ServicesDead,
		version:      cmp.Or(n.Version, OldVersion),
	}
	k.newBootID()
	n.ProviderID = cmp.Or(n.ProviderID, fmt.Sprintf("sandbox://machine-%d", serial))
	node := n.object()
	k.describe(&node.Status)
	return k, node
}

func (f *fleet) run(k *Kubelet) {
	k.stopBeating = background(k.keepBeating)
	f.mu.Lock()
	f.kubelets[k.name] = k
	f.mu.Unlock()
	f.revisit(k.name)
}

// joined checks that the controller manager has lifted the taint that every node is born with, and that mirror pods run.
func (k *Kubelet) joined(ctx context.Context) error {
	node := k.fleet.nodes.get(k.uid)
	if node == nil || slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	}) {
		return errors.New("it is still tainted as not ready")
	}
	if !k.controlPlane {
		return nil
	}
	if err := k.fleet.pods.catchUp(ctx); err != nil {
		return err
	}
	for _, pod := range k.fleet.podsOn(k.name) {
		if isMirror(pod) && !podServing(pod) {
			return fmt.Errorf("%s is not Ready", pod.Name)
		}
	}
	return nil
}

// RemoveNode ends a machine. Its Node, lease and pods go at once, where a real cluster takes a minute to collect them.
func (c *Cluster) RemoveNode(ctx context.Context, name string) error {
	if k := c.Kubelet(name); k != nil {
		k.retire()
	}
	err := errors.Join(
		unlessGone(c.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})),
		unlessGone(c.Client.CoordinationV1().Leases(leaseNamespace).Delete(ctx, name, metav1.DeleteOptions{})),
	)
	if err != nil {
		return fmt.Errorf("removing node %s: %w", name, err)
	}
	pods, err := c.livePodsOn(ctx, name)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		err := c.forceDelete(ctx, corev1.SchemeGroupVersion.WithResource("pods"), pod.Namespace, pod.Name, pod.UID)
		if err != nil {
			return fmt.Errorf("removing pod %s: %w", pod.Name, err)
		}
	}
	return nil
}

func (c *Cluster) livePodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return nil, fmt.Errorf("listing the pods on %s: %w", node, err)
	}
	return pods.Items, nil
}

func (c *Cluster) forceDelete(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, uid types.UID) error {
	return unlessGone(c.metadata.Resource(resource).Namespace(namespace).Delete(ctx, name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		PropagationPolicy:  new(metav1.DeletePropagationBackground),
		Preconditions:      metav1.NewUIDPreconditions(string(uid)),
	}))
}

// unlessGone drops the errors that say an object has gone, or has been replaced by another of its name.
func unlessGone(err error) error {
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
