package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
)

// fleet is what the simulated kubelets share: two watches and a queue of pods, however many nodes there are.
type fleet struct {
	client    kubernetes.Interface
	nodeGrace time.Duration
	nodes     *feed[*corev1.Node]
	pods      *feed[*corev1.Pod]
	queue     workqueue.TypedDelayingInterface[types.UID]
	stops     []func()

	nodeSerial, podSerial atomic.Uint32

	mu       sync.Mutex
	kubelets map[string]*Kubelet
	clocks   map[types.UID]podClock
	bound    map[string]map[types.UID]*corev1.Pod // by node
}

// podClock times a pod's delays. The API's own timestamps are whole seconds, which is too coarse.
type podClock struct{ bound, deleted time.Time }

func startFleet(ctx context.Context, client kubernetes.Interface, nodeGrace time.Duration) (*fleet, error) {
	f := &fleet{
		client:    client,
		nodeGrace: nodeGrace,
		queue:     workqueue.NewTypedDelayingQueue[types.UID](),
		kubelets:  map[string]*Kubelet{},
		clocks:    map[types.UID]podClock{},
		bound:     map[string]map[types.UID]*corev1.Pod{},
	}
	var err error
	if f.nodes, err = startFeed(ctx, client, "nodes", func([]change[*corev1.Node]) {}); err != nil {
		f.close()
		return nil, err
	}
	f.stops = append(f.stops, f.nodes.stop)
	if f.pods, err = startFeed(ctx, client, "pods", f.podsChanged); err != nil {
		f.close()
		return nil, err
	}
	f.stops = append(f.stops, f.pods.stop)
	for range 8 {
		f.stops = append(f.stops, background(f.work))
	}
	return f, nil
}

func (f *fleet) close() {
	f.mu.Lock()
	kubelets := slices.Collect(maps.Values(f.kubelets))
	f.mu.Unlock()
	for _, k := range kubelets {
		k.retire()
	}
	f.queue.ShutDown()
	for _, stop := range f.stops {
		stop()
	}
}

func (f *fleet) kubelet(name string) *Kubelet {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.kubelets[name]
}

func (f *fleet) podsChanged(changes []change[*corev1.Pod]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range changes {
		pod := c.after
		if pod == nil {
			delete(f.clocks, c.before.UID)
			delete(f.bound[c.before.Spec.NodeName], c.before.UID)
			continue
		}
		if pod.Spec.NodeName == "" {
			continue
		}
		if f.bound[pod.Spec.NodeName] == nil {
			f.bound[pod.Spec.NodeName] = map[types.UID]*corev1.Pod{}
		}
		f.bound[pod.Spec.NodeName][pod.UID] = pod
		clock := f.clocks[pod.UID]
		if clock.bound.IsZero() {
			clock.bound = time.Now()
		}
		if clock.deleted.IsZero() && pod.DeletionTimestamp != nil {
			clock.deleted = time.Now()
		}
		f.clocks[pod.UID] = clock
		f.queue.Add(pod.UID)
	}
}

func (f *fleet) podsOn(node string) []*corev1.Pod {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.bound[node]))
}

// revisit queues a node's pods after its kubelet has changed.
func (f *fleet) revisit(node string) {
	for _, pod := range f.podsOn(node) {
		f.queue.Add(pod.UID)
	}
}

func (f *fleet) work(ctx context.Context) {
	for {
		uid, closed := f.queue.Get()
		if closed {
			return
		}
		wait, err := f.syncPod(ctx, uid)
		if err != nil {
			wait = 200 * time.Millisecond
		}
		if wait > 0 {
			f.queue.AddAfter(uid, wait)
		}
		f.queue.Done(uid)
	}
}
