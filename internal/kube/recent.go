package kube

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube/feed"
)

// recentFor is how long one live list of pods vouches for the API server's cache. Between two that have any write in
// between, the server lets 100 ms pass, and a node's turn would otherwise sit through five of those.
const recentFor = 250 * time.Millisecond

// liveList is when the latest live list of pods was asked for, and the revision that it showed.
type liveList struct {
	askedAt  time.Time
	revision string
}

type recency struct{ latest atomic.Pointer[liveList] }

// LivePodsOn lists a node's pods as they are now.
func (v *View) LivePodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := v.listPodsOn(ctx, node, 0)
	return list.Items, err
}

// RecentPodsOn is no older than any LivePodsOn or PodsChanged before it, nor than recentFor.
func (v *View) RecentPodsOn(ctx context.Context, node string) ([]corev1.Pod, error) {
	list, err := v.listPodsOn(ctx, node, recentFor)
	return list.Items, err
}

// PodsChanged makes the next RecentPodsOn a live one.
func (v *View) PodsChanged() { v.recency.note(liveList{askedAt: time.Now()}) }

func (v *View) listPodsOn(ctx context.Context, node string, oldest time.Duration) (corev1.PodList, error) {
	pods, now := v.cluster.Client.CoreV1().Pods(metav1.NamespaceAll), time.Now()
	if latest := v.recency.latest.Load(); latest != nil && latest.revision != "" && now.Sub(latest.askedAt) < oldest {
		// Asked for that very revision, a server before 1.31 would wait until some pod changes.
		list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: onNode(node), ResourceVersion: "0"})
		if err == nil && !feed.Newer(latest.revision, list.ResourceVersion) {
			return *list, nil
		}
	}
	list, err := pods.List(ctx, metav1.ListOptions{FieldSelector: onNode(node)})
	if err != nil {
		return corev1.PodList{}, fmt.Errorf("listing pods: %w", err)
	}
	v.recency.note(liveList{now, list.ResourceVersion})
	return *list, nil
}

// note keeps the list that was asked for last, whichever was answered last.
func (r *recency) note(list liveList) {
	for {
		latest := r.latest.Load()
		if latest != nil && latest.askedAt.After(list.askedAt) || r.latest.CompareAndSwap(latest, &list) {
			return
		}
	}
}
