package sandbox

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Record is what has happened since Observe. A node is down while it is cordoned or not Ready, whoever caused that.
type Record struct {
	PeakWorkersDown      int
	PeakDownByPool       map[string]int // workers only; those without PoolLabel are in "default"
	PeakControlPlaneDown int
	// Cordoned lists nodes in the order in which they were cordoned, once for each time.
	Cordoned []string
	// DownTogether has the sorted names of the nodes that were down, for each change that left from 1 to 100 down.
	DownTogether [][]string

	Updates           []Update
	ControlPlaneCalls []Call

	// LowestReady has the fewest Ready, non-terminating pods of each Deployment and StatefulSet that existed at
	// Observe, by "namespace/name".
	LowestReady map[string]int
	// TimeAtZero is how long each of those had no such pod, over the outages that have ended.
	TimeAtZero map[string]time.Duration
	// PodsRemoved counts evicted and deleted pods, by the same keys. Other pods count under the "namespace/name" of
	// their controller, or their own if they have none. refit's own pods do not count.
	PodsRemoved map[string]int
}

// Update is one `machine update`, with what a live read showed before its hook ran.
type Update struct {
	Call
	Time     time.Time
	Cordoned bool
	// Drained means that only DaemonSet, mirror and finished pods were on the node.
	Drained bool
	// Remaining has the "namespace/name" of the others, including any that were still terminating.
	Remaining []string
	// ReadError is set if the node could not be read. It then counts as neither cordoned nor drained.
	ReadError error
}

// Record returns a copy of the record, which includes every change made before the call unless the API server is
// down. It panics without an Observe, because an empty record would pass most assertions.
func (c *Cluster) Record() Record {
	o := c.observer.Load()
	if o == nil {
		panic("sandbox: Record called before Observe")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if o.nodeFeed.catchUp(ctx) == nil {
		_ = o.podFeed.catchUp(ctx) // during an outage, what was seen before it is the record
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	r := o.record
	r.PeakDownByPool, r.LowestReady, r.PodsRemoved = maps.Clone(r.PeakDownByPool), maps.Clone(r.LowestReady), maps.Clone(r.PodsRemoved)
	r.TimeAtZero, r.Cordoned, r.DownTogether = maps.Clone(r.TimeAtZero), slices.Clone(r.Cordoned), slices.Clone(r.DownTogether)
	r.Updates, r.ControlPlaneCalls = slices.Clone(r.Updates), slices.Clone(r.ControlPlaneCalls)
	return r
}

// UpdatedNodes returns the node of each update, in order.
func (r Record) UpdatedNodes() []string {
	var nodes []string
	for _, update := range r.Updates {
		nodes = append(nodes, update.Node)
	}
	return nodes
}

// UnsafeUpdates returns the updates whose node was not both cordoned and drained.
func (r Record) UnsafeUpdates() []Update {
	return slices.DeleteFunc(slices.Clone(r.Updates), func(u Update) bool { return u.Cordoned && u.Drained })
}

func (c *Cluster) recordUpdate(ctx context.Context, call Call) {
	o := c.observer.Load()
	if o == nil {
		return
	}
	update := Update{Call: call, Time: time.Now()}
	// An outage is waited out, since nothing changes during one. A read that has begun ends even if the caller dies.
	update.ReadError = waitFor(ctx, "a read of "+call.Node, func(ctx context.Context) error {
		return c.inspect(context.WithoutCancel(ctx), &update)
	})
	o.note(func(r *Record) {
		later, _ := slices.BinarySearchFunc(r.Updates, update, func(a, b Update) int { return a.Time.Compare(b.Time) })
		r.Updates = slices.Insert(r.Updates, later, update)
	})
}

func (c *Cluster) inspect(ctx context.Context, update *Update) error {
	// Only benchmarks have a watch cache, and a live list from it would add up to 100 ms to an instant update.
	pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + update.Node, ResourceVersion: "0"})
	if err != nil {
		return err
	}
	node, err := c.Client.CoreV1().Nodes().Get(ctx, update.Node, metav1.GetOptions{})
	if err != nil {
		return unlessGone(err)
	}
	for _, pod := range pods.Items {
		if !SurvivesDrain(&pod) {
			update.Remaining = append(update.Remaining, pod.Namespace+"/"+pod.Name)
		}
	}
	update.Cordoned, update.Drained = node.Spec.Unschedulable, len(update.Remaining) == 0
	return nil
}

// SurvivesDrain reports whether a pod may still be on a node that has been drained.
func SurvivesDrain(pod *corev1.Pod) bool {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
		return true
	}
	// An evicted pod that a finalizer holds also reads as finished, but its drain is not.
	return isMirror(pod) || podFinished(pod) && pod.DeletionTimestamp == nil
}

// RecordRemoval has the observer note, as it does for an update, whether a node that is about to be destroyed was drained.
func (c *Cluster) RecordRemoval(ctx context.Context, node string) {
	c.recordUpdate(ctx, Call{Node: node})
}
