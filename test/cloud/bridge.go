package cloud

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/sandbox"
)

// bridge gives instances their nodes. Its methods are called with the account's lock held.
type bridge struct {
	account    *Account
	cluster    *sandbox.Cluster
	ctx        context.Context
	workers    sync.WaitGroup
	beforeJoin func(context.Context, sandbox.Node) error
}

// Bridge gives each instance that is in service, now or later, a node in the cluster, whose pool is its group's name.
// Bastions get none. When an instance terminates its kubelet stops, and its Node is left for refit to delete.
// While the API server is down, a new instance keeps trying to join.
func (a *Account) Bridge(cluster *sandbox.Cluster) {
	ctx, cancel := context.WithCancel(a.ctx)
	b := &bridge{account: a, cluster: cluster, ctx: ctx}
	a.t.Cleanup(func() {
		cancel()
		a.mu.Lock()
		a.bridge = nil
		a.mu.Unlock()
		b.workers.Wait()
	})
	a.mu.Lock()
	a.bridge = b
	for _, g := range a.groups {
		for _, i := range a.listed(g, inService) {
			b.start(g, i)
		}
	}
	instances := slices.Clone(a.instances)
	a.mu.Unlock()
	a.awaitNodes(instances)
}

// BeforeJoin runs the hook before each later instance's node joins. It may block, and an error keeps the node away.
func (a *Account) BeforeJoin(hook func(context.Context, sandbox.Node) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.bridge.beforeJoin = hook
}

func (a *Account) awaitNodes(instances []*instance) {
	for _, i := range instances {
		a.mu.Lock()
		joined := i.joined
		a.mu.Unlock()
		if joined == nil {
			continue
		}
		select {
		case <-joined:
		case <-time.After(2 * time.Minute):
			a.t.Fatalf("the node of %s did not join", i.ID)
		}
	}
}

func (b *bridge) start(g *group, i *instance) {
	image := b.account.images[i.Image]
	if g.Role == Bastion || image.NeverJoins || i.joined != nil {
		return
	}
	i.Node, i.joined = i.ID, make(chan struct{})
	if g.NodeName != nil {
		i.Node = g.NodeName()
	}
	node := sandbox.Node{
		Name: i.Node, Pool: g.Name, Zone: i.Zone, ControlPlane: g.Role == ControlPlane, ProviderID: "aws:///" + i.Zone + "/" + i.ID,
		Version: image.Version, Labels: image.Labels, Booting: image.NeverReady, ServicesDead: image.ServicesDead,
	}
	beforeJoin := b.beforeJoin
	b.workers.Go(func() {
		defer close(i.joined)
		if beforeJoin == nil || beforeJoin(b.ctx, node) == nil {
			b.retry(func() bool { return b.join(i, node) })
		}
	})
}

// join reports whether to stop trying. A node whose name is taken waits until the old Node has been deleted.
func (b *bridge) join(i *instance, node sandbox.Node) bool {
	b.account.mu.Lock()
	dead := i.shutDown
	b.account.mu.Unlock()
	if dead {
		return true
	}
	old, err := b.cluster.Client.CoreV1().Nodes().Get(b.ctx, node.Name, metav1.GetOptions{})
	if err == nil && old.Spec.ProviderID == node.ProviderID {
		if b.cluster.Kubelet(node.Name) != nil {
			return true
		}
	} else if !apierrors.IsNotFound(err) {
		return false
	}
	// AddNode waits until the node is schedulable, which it never is if refit cordons it first.
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
	defer cancel()
	return b.cluster.AddNode(ctx, node) == nil
}

func (b *bridge) stop(i *instance) {
	if i.joined == nil {
		return
	}
	name := i.Node
	namesake := func(other *instance) bool { return other != i && other.Node == name }
	// With one name to two machines, the running kubelet is the older one's.
	if at := slices.IndexFunc(b.account.instances, func(other *instance) bool { return other == i || namesake(other) && !other.shutDown }); b.account.instances[at] != i {
		return
	}
	kubelet := b.cluster.Kubelet(name)
	if kubelet != nil {
		kubelet.Stop()
	}
	b.workers.Go(func() {
		<-i.joined
		if late := b.cluster.Kubelet(name); kubelet == nil && late != nil {
			late.Stop()
		}
		// Kubernetes takes a minute to collect the pods of a deleted Node.
		b.retry(func() bool {
			_, err := b.cluster.Client.CoreV1().Nodes().Get(b.ctx, name, metav1.GetOptions{})
			b.account.mu.Lock()
			defer b.account.mu.Unlock()
			reused := slices.ContainsFunc(b.account.instances, func(other *instance) bool { return namesake(other) && !other.shutDown })
			return reused || apierrors.IsNotFound(err) && b.cluster.RemoveNode(b.ctx, name) == nil
		})
	})
}

func (b *bridge) retry(done func() bool) {
	for b.ctx.Err() == nil && !done() {
		select {
		case <-b.ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// inspect takes a live look. A node that cannot be read is neither cordoned nor drained.
func (b *bridge) inspect(name string) (cordoned, drained bool) {
	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Second)
	defer cancel()
	node, err := b.cluster.Client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, false
	}
	pods, err := b.cluster.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	return node.Spec.Unschedulable, err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return !sandbox.SurvivesDrain(&pod) })
}
