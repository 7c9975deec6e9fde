// Package kube reads a cluster, and makes and undoes refit's marks on it.
//
// A Cluster reads from the API server, and a View from a cache. Every error is returned as it came: an error
// never means "no such node" or "no pods".
package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"

	"github.com/refit-project/refit/internal/upgrade"
)

// Cluster is a connection to one cluster.
type Cluster struct {
	Client kubernetes.Interface
}

// UID identifies the cluster, whatever name it goes by.
func (c *Cluster) UID(ctx context.Context) (string, error) {
	namespace, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("identifying the cluster: %w", err)
	}
	return string(namespace.UID), nil
}

// Node reads one node. It fails with NodeGone only if the API server itself says so.
func (c *Cluster) Node(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if IsNotFound(err) {
		return nil, upgrade.Failf(upgrade.NodeGone, "node %s no longer exists", name)
	}
	if err != nil {
		return nil, fmt.Errorf("reading node %s: %w", name, err)
	}
	return node, nil
}

// IsNotFound reports whether an object is absent. A bare 404 from a proxy in front of a restarting
// API server does not count.
func IsNotFound(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

// Nodes lists every node, trimmed and in name order.
func (c *Cluster) Nodes(ctx context.Context) ([]corev1.Node, error) {
	nodes, _, err := nodeKind.List(ctx, c.Client)
	return values(nodes), err
}

// Pods lists pods. An empty namespace means all of them.
func (c *Cluster) Pods(ctx context.Context, namespace string, options metav1.ListOptions) ([]corev1.Pod, error) {
	list, err := c.Client.CoreV1().Pods(namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return list.Items, nil
}

// PodsOn lists the pods of one node, by which the API server indexes them.
func (c *Cluster) PodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	return c.Pods(ctx, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: onNode(node)})
}

func onNode(node string) string { return fields.OneTermEqualSelector("spec.nodeName", node).String() }
