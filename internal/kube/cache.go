package kube

import (
	"crypto/rand"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/lru"

	"github.com/refit-project/refit/internal/kube/feed"
)

// idleTime is how long a cache outlives its last user. It spans the gap between a plan and its upgrade.
const idleTime = 2 * time.Minute

// Cache is what a worker keeps of one cluster, for all that work on it. The zero value works.
type Cache struct {
	mu    sync.Mutex
	byUID map[string]*feeds // more than one only if the kubeconfig has come to lead elsewhere
}

type feeds struct {
	board       feed.Board
	nodes       *feed.Feed[*corev1.Node]
	leases      *feed.Feed[*coordinationv1.Lease]
	pods        *feed.Feed[*corev1.Pod]
	budgets     *feed.Feed[*policyv1.PodDisruptionBudget]
	attachments *feed.Feed[*storagev1.VolumeAttachment]
	demands     demandFeeds

	departures departures
	turns      turns
	unsaved    unsaved
	recency    recency
	// knownLock is the UID of a lock that was found in this very cluster.
	knownLock atomic.Value

	users int
	idle  *time.Timer
}

// View opens a view of the cluster with that UID. Nothing is listed or watched until it is read.
func (c *Cache) View(cluster *Cluster, uid string) (view *View, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f := c.byUID[uid]
	if f == nil {
		f = &feeds{departures: departures{uids: lru.New(rememberedDepartures)}}
		f.turns.worker, f.turns.joining = rand.Text(), make(chan struct{}, 1)
		f.nodes, f.leases = feed.New(nodeKind, &f.board), feed.New(leaseKind, &f.board)
		f.pods, f.budgets = feed.New(newPodKind(), &f.board), feed.New(budgetKind, &f.board)
		f.attachments, f.demands = feed.New(attachmentKind, &f.board), newDemandFeeds(&f.board)
		f.idle = time.AfterFunc(idleTime, func() { c.dropIfIdle(uid, f) })
		if c.byUID == nil {
			c.byUID = map[string]*feeds{}
		}
		c.byUID[uid] = f
	}
	f.users++
	return &View{feeds: f, cluster: cluster, uid: uid}, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		f.users--
		f.idle.Reset(idleTime)
	}
}

// DropIdle does not wait for idleTime.
func (c *Cache) DropIdle() {
	c.mu.Lock()
	all := maps.Clone(c.byUID)
	c.mu.Unlock()
	for uid, f := range all {
		c.dropIfIdle(uid, f)
	}
}

func (c *Cache) dropIfIdle(uid string, f *feeds) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.users > 0 || c.byUID[uid] != f {
		return
	}
	delete(c.byUID, uid)
	f.nodes.Stop()
	f.leases.Stop()
	f.pods.Stop()
	f.budgets.Stop()
	f.attachments.Stop()
	f.demands.stop()
}
