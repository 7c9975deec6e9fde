package kube

import (
	"cmp"
	"context"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/refit-project/refit/internal/kube/feed"
	"github.com/refit-project/refit/internal/upgrade"
)

// View reads a cluster's Cache. It shows this process's own writes to nodes, and is otherwise a moment behind the
// API server, unless CatchUp says how far it has to be. What it returns is trimmed and shared.
type View struct {
	*feeds
	cluster *Cluster
	uid     string
}

// dial keeps a changed kubeconfig from filling the cache with another cluster.
func (v *View) dial(ctx context.Context) (kubernetes.Interface, error) {
	return v.cluster.Client, v.cluster.Confirm(ctx, v.uid)
}

// Subscribe returns a channel that is ready whenever one of the topics has changed.
func (v *View) Subscribe(ctx context.Context, topics ...feed.Topic) (changes <-chan struct{}, stop func(), err error) {
	if _, err := v.nodes.Read(ctx, v.dial); err != nil {
		return nil, nil, err
	}
	if _, err := v.leases.Read(ctx, v.dial); err != nil {
		return nil, nil, err
	}
	if _, err := v.pods.Read(ctx, v.dial); err != nil {
		return nil, nil, err
	}
	changes, stop = v.board.Subscribe(topics...)
	return changes, stop, nil
}

// LiveNode reads a node from the API server, and has the view show as much before it answers again.
func (v *View) LiveNode(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := v.cluster.Node(ctx, name)
	if err == nil {
		v.nodes.Expect(node.ResourceVersion)
	}
	return node, err
}

// CatchUp reads a node live, and its RecentPodsOn, and waits until the view shows as much. A watch keeps order, so the view
// then has every earlier change to any node or pod too. If the node has gone, it says so once it has caught up.
func (v *View) CatchUp(ctx context.Context, name string) error {
	_, gone := v.LiveNode(ctx, name)
	if gone != nil && upgrade.CauseOf(gone) != upgrade.NodeGone {
		return gone
	}
	live, err := v.listPodsOn(ctx, name, recentFor)
	if err != nil {
		return err
	}
	_, err = v.pods.Await(ctx, v.dial, func(pods feed.Copy[*corev1.Pod]) bool {
		unseen := func(pod corev1.Pod) bool { return !pods.Shows(pod.ResourceVersion) }
		left := func(cached *corev1.Pod) bool {
			return !feed.Newer(cached.ResourceVersion, live.ResourceVersion) &&
				!slices.ContainsFunc(live.Items, func(pod corev1.Pod) bool { return pod.UID == cached.UID })
		}
		return !slices.ContainsFunc(live.Items, unseen) && !slices.ContainsFunc(pods.In(OnNode(name)), left)
	})
	return cmp.Or(err, gone)
}

// Nodes returns a topic's nodes, in name order.
func (v *View) Nodes(ctx context.Context, topic feed.Topic) ([]*corev1.Node, error) {
	nodes, err := v.nodes.Read(ctx, v.dial)
	if err != nil {
		return nil, err
	}
	return inNameOrder(nodes.In(topic)), nil
}

// AllNodes returns shallow copies of the nodes, in name order.
func (v *View) AllNodes(ctx context.Context) ([]corev1.Node, error) {
	shared, err := v.Nodes(ctx, AnyNode)
	return values(shared), err
}

// Node returns nil if there is none.
func (v *View) Node(ctx context.Context, name string) (*corev1.Node, error) {
	nodes, err := v.nodes.Read(ctx, v.dial)
	if err != nil {
		return nil, err
	}
	return nodes.Get("", name), nil
}

// DoneSoFar reports whether the run has finished a node of the role, and whether any node has been seen to reboot.
func (v *View) DoneSoFar(ctx context.Context, run upgrade.Run, role upgrade.Role) (done, anyRebooted bool, err error) {
	nodes, err := v.nodes.Read(ctx, v.dial)
	if err != nil {
		return false, false, err
	}
	return nodes.Has(doneIn(run.ID, role)), nodes.Has(rebooted), nil
}

// Pods returns a topic's pods, in name order.
func (v *View) Pods(ctx context.Context, topic feed.Topic) ([]*corev1.Pod, error) {
	pods, err := v.pods.Read(ctx, v.dial)
	if err != nil {
		return nil, err
	}
	return inNameOrder(pods.In(topic)), nil
}

// AllPods returns every pod, in name order.
func (v *View) AllPods(ctx context.Context) ([]*corev1.Pod, error) {
	pods, err := v.pods.Read(ctx, v.dial)
	if err != nil {
		return nil, err
	}
	return inNameOrder(pods.All()), nil
}

// Inventory is Cluster.Inventory, but only the API server's own version and health are read live.
func (v *View) Inventory(ctx context.Context, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	server, err := v.cluster.askServer(ctx)
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	pods, err := v.Pods(ctx, components)
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	leases, err := v.leases.Read(ctx, v.dial)
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	nodes, err := v.AllNodes(ctx)
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	inv := inventoryOf(run, server, nodes, func(node string) *coordinationv1.Lease { return leases.Get(corev1.NamespaceNodeLease, node) }, pods)
	inv.Undoing, err = v.cluster.undoing(ctx, run)
	return inv, nodes, err
}

func inNameOrder[T feed.Object](objects []T) []T {
	slices.SortFunc(objects, func(a, b T) int {
		if order := cmp.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
			return order
		}
		return cmp.Compare(a.GetName(), b.GetName())
	})
	return objects
}

// values makes shallow copies.
func values[T any](pointers []*T) []T {
	copies := make([]T, len(pointers))
	for i, pointer := range pointers {
		copies[i] = *pointer
	}
	return copies
}
