package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// Inventory takes one live look at the nodes and the control plane. It also returns the nodes
// themselves, in the order of the machines.
func (c *Cluster) Inventory(ctx context.Context, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	list, _, err := leaseKind.List(ctx, c.Client)
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	leases := map[string]*coordinationv1.Lease{}
	for _, lease := range list {
		leases[lease.Name] = lease
	}
	inv, err := c.inventoryWith(ctx, run, nodes, leases)
	return inv, nodes, err
}

// ControlPlane is Inventory without the workers, which a large cluster could not list at every look.
func (c *Cluster) ControlPlane(ctx context.Context, run upgrade.Run) (upgrade.Inventory, error) {
	members, leases := map[string]*corev1.Node{}, map[string]*coordinationv1.Lease{}
	for _, label := range append([]string{labelRoleEtcd}, apiRoleLabels...) {
		list, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: label})
		if err != nil {
			return upgrade.Inventory{}, fmt.Errorf("listing nodes: %w", err)
		}
		for i := range list.Items {
			if node := &list.Items[i]; RoleOf(node) == upgrade.ControlPlane {
				members[node.Name] = node
			}
		}
	}
	for name := range members {
		lease, err := c.Lease(ctx, name)
		if err != nil {
			return upgrade.Inventory{}, err
		}
		leases[name] = lease
	}
	return c.inventoryWith(ctx, run, values(inNameOrder(slices.Collect(maps.Values(members)))), leases)
}

func (c *Cluster) inventoryWith(ctx context.Context, run upgrade.Run, nodes []corev1.Node, leases map[string]*coordinationv1.Lease) (upgrade.Inventory, error) {
	server, err := c.askServer(ctx)
	if err != nil {
		return upgrade.Inventory{}, err
	}
	pods, err := c.componentPods(ctx)
	if err != nil {
		return upgrade.Inventory{}, err
	}
	inv := inventoryOf(run, server, nodes, func(node string) *coordinationv1.Lease { return leases[node] }, pods)
	inv.Undoing, err = c.undoing(ctx, run)
	return inv, err
}

func inventoryOf(run upgrade.Run, server server, nodes []corev1.Node, leaseOf func(string) *coordinationv1.Lease, components []*corev1.Pod) upgrade.Inventory {
	inv := upgrade.Inventory{Machines: make([]upgrade.Machine, len(nodes))}
	for i := range nodes {
		inv.Machines[i] = MachineOf(run, &nodes[i], leaseOf(nodes[i].Name))
	}
	inspectControlPlane(&inv, server, nodes, components)
	return inv
}

// MachineOf describes a node to the scheduler.
func MachineOf(run upgrade.Run, node *corev1.Node, lease *coordinationv1.Lease) upgrade.Machine {
	ownMark := func(mark string) bool { return run.ID != "" && node.Annotations[mark] == run.ID } // a run that is being prepared has no id
	m := upgrade.Machine{
		Name:            node.Name,
		Pool:            PoolOf(node, run.Policy),
		Role:            RoleOf(node),
		Version:         VersionOf(node),
		Topology:        node.Labels[run.Policy.TopologyKey],
		Health:          healthOf(node, lease, run.StartedAt),
		Ignored:         Ignored(node),
		Cordoned:        node.Spec.Unschedulable,
		CordonedByOther: node.Spec.Unschedulable && !marked(node, markCordoned),
		Claimed:         marked(node, markClaimed),
		Tainted:         softTainted(node),
		Done:            ownMark(markDone),
		Settled:         marked(node, markSettled),
		Leaving:         leaving(node),
	}
	switch {
	case Broken(node):
		m.Priority = upgrade.PriorityBroken
	case ownMark(markDeferred):
		m.Priority = upgrade.PriorityDeferred
	}
	return m
}

func leaving(node *corev1.Node) bool {
	return node.DeletionTimestamp != nil || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler" || t.Key == "karpenter.sh/disrupted"
	})
}
