package kube_test

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// objects are found by the end of their paths. The lease has been renewed since it was listed.
var objects = map[string]string{
	"/kube-system": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "prod"}}`,
	"/volumeattachments": `{"apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachmentList", "metadata": {"resourceVersion": "1"},
		"items": [{"metadata": {"name": "a"}, "spec": {"nodeName": "w1", "source": {"persistentVolumeName": "data"}}}]}`,
	"/pods":      `{"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "1"}}`,
	"/nodes":     `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "w1"}}]}`,
	"/nodes/w1":  `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "w1", "resourceVersion": "1"}}`,
	"/leases":    `{"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList", "metadata": {"resourceVersion": "1"}}`,
	"/leases/w1": `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "w1", "resourceVersion": "2"}}`,
}

// quietServer is an API server whose watches say nothing. It needs no socket, so the clock can be skipped.
type quietServer struct {
	lists, openWatches atomic.Int32
	down               atomic.Bool
	breakWatches       chan struct{}
	// These are for tests that make one request at a time. Own replaces some of the objects.
	forbidsWatches bool
	own            map[string]string
	lastQuery      url.Values
	lastPatch      []byte
}

func (s *quietServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.down.Load() {
		return nil, io.ErrClosedPipe
	}
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	if request.URL.Query().Has("watch") && s.forbidsWatches {
		answer.WriteHeader(http.StatusForbidden)
		return answer.Result(), nil
	}
	if request.URL.Query().Has("watch") {
		response := answer.Result()
		response.Body = s.watch(request.Context())
		return response, nil
	}
	if request.URL.Query().Has("limit") {
		s.lists.Add(1)
	}
	s.lastQuery = request.URL.Query()
	if request.Method == http.MethodPatch {
		s.lastPatch, _ = io.ReadAll(request.Body)
	}
	served := maps.Clone(objects)
	maps.Copy(served, s.own)
	for suffix, object := range served {
		if strings.HasSuffix(request.URL.Path, suffix) {
			answer.Body.WriteString(object)
		}
	}
	return answer.Result(), nil
}

func (s *quietServer) watch(ctx context.Context) io.ReadCloser {
	body, events := io.Pipe()
	s.openWatches.Add(1)
	go func() {
		select {
		case <-ctx.Done():
		case <-s.breakWatches:
		}
		s.openWatches.Add(-1)
		_ = events.Close()
	}()
	return body
}

func newQuietCluster(t *testing.T) (*quietServer, *kube.Cluster) {
	t.Helper()
	server := &quietServer{breakWatches: make(chan struct{})}
	client, err := kubernetes.NewForConfig(&rest.Config{Host: "http://cluster.invalid", Transport: server})
	require.NoError(t, err)
	return server, &kube.Cluster{Client: client}
}

func TestACacheIsSharedAndIsDroppedOnlyWhenIdle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cluster := newQuietCluster(t)
		var cache kube.Cache
		read := func() (release func()) {
			view, release := cache.View(cluster, "prod")
			node, err := view.Node(t.Context(), "w1")
			require.NoError(t, err)
			require.NotNil(t, node)
			return release
		}

		release := read()
		read()()
		time.Sleep(time.Hour)
		release()
		time.Sleep(time.Minute)
		read()()
		assert.EqualValues(t, 1, server.lists.Load(), "lists while in use, and soon after")

		time.Sleep(3 * time.Minute)
		assert.Zero(t, server.openWatches.Load(), "watches when idle")
		read()()
		assert.EqualValues(t, 2, server.lists.Load())
		time.Sleep(3 * time.Minute)
	})
}

func TestACacheWhoseWatchHasBrokenGivesNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cluster := newQuietCluster(t)
		view, release := new(kube.Cache).View(cluster, "prod")
		defer release()
		_, err := view.Node(t.Context(), "w1")
		require.NoError(t, err)

		server.down.Store(true)
		close(server.breakWatches)
		synctest.Wait()
		_, err = view.Node(t.Context(), "w1")
		require.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestAfterAClaimTheCacheDoesNotAnswerWithAnOldLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cluster := newQuietCluster(t)
		view, release := new(kube.Cache).View(cluster, "prod")
		defer time.Sleep(time.Hour) // for the cache to be dropped
		defer release()
		listsToRead := func() int32 {
			_, stop, err := view.Subscribe(t.Context())
			require.NoError(t, err)
			stop()
			return server.lists.Swap(0)
		}

		require.EqualValues(t, 3, listsToRead())
		require.NoError(t, (&kube.Locked{Cluster: cluster, View: view}).Claim(t.Context(), "w1"))
		assert.EqualValues(t, 1, listsToRead(), "the watch has not shown the renewal, so the leases are listed again")
	})
}

func TestAPatchThatIsMadeFromTheCacheSparesTheAnnotationsOfOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cluster := newQuietCluster(t)
		server.own = map[string]string{"/nodes": `{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": {
			"name": "w1", "resourceVersion": "1", "annotations": {"refit.dev/claimed": "now", "kubectl.kubernetes.io/last-applied-configuration": "{}"}}}]}`}
		view, release := new(kube.Cache).View(cluster, "prod")
		defer time.Sleep(time.Hour) // for the cache to be dropped
		defer release()
		_, err := view.Node(t.Context(), "w1")
		require.NoError(t, err)

		require.NoError(t, (&kube.Locked{Cluster: cluster, View: view}).GiveBack(t.Context(), "w1", false))
		assert.JSONEq(t, `{"metadata": {"resourceVersion": "1", "annotations": {"refit.dev/claimed": null}}}`, string(server.lastPatch))
	})
}

func TestAttachmentsAreListedOnceOrEverySecondIfTheyMayNotBeWatched(t *testing.T) {
	for forbidden, lists := range map[bool]int{false: 1, true: 3} {
		synctest.Test(t, func(t *testing.T) {
			server, cluster := newQuietCluster(t)
			server.forbidsWatches = forbidden
			view, release := new(kube.Cache).View(cluster, "prod")
			defer time.Sleep(time.Hour)
			defer release()
			for range 6 {
				volumes, err := view.AttachedTo(t.Context(), "w1")
				require.NoError(t, err)
				assert.Equal(t, []string{"data"}, volumes)
				time.Sleep(600 * time.Millisecond)
			}
			assert.EqualValues(t, lists, server.lists.Load())
		})
	}
}

func TestOnlyALiveListOfAMomentAgoVouchesForTheAPIServersCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cluster := newQuietCluster(t)
		view, release := new(kube.Cache).View(cluster, "prod")
		defer time.Sleep(time.Hour)
		defer release()
		isLive := func(list func(context.Context, string) ([]corev1.Pod, error)) bool {
			time.Sleep(100 * time.Millisecond)
			_, err := list(t.Context(), "w1")
			require.NoError(t, err)
			return !server.lastQuery.Has("resourceVersion")
		}

		assert.True(t, isLive(view.RecentPodsOn), "the first")
		assert.True(t, isLive(view.LivePodsOn))
		assert.False(t, isLive(view.RecentPodsOn))
		assert.False(t, isLive(view.RecentPodsOn))
		assert.True(t, isLive(view.RecentPodsOn), "300 ms after the live one")
		view.PodsChanged()
		assert.True(t, isLive(view.RecentPodsOn), "after an eviction")

		server.own = map[string]string{"/pods": strings.Replace(objects["/pods"], `"1"`, `"2"`, 1)}
		assert.True(t, isLive(view.LivePodsOn))
		server.own = nil
		assert.True(t, isLive(view.RecentPodsOn), "when the server's cache is behind")
	})
}

func TestACopyOfTheLockInAnotherClusterIsNotTakenForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, cluster := newQuietCluster(t)
		view, release := new(kube.Cache).View(cluster, "prod")
		defer time.Sleep(time.Hour)
		defer release()
		checkLockIn := func(name string) error {
			server.own = map[string]string{
				"/kube-system": `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "` + name + `"}}`,
				"/refit-lock":  `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"uid": "lock-of-` + name + `"}, "data": {"upgradeId": "run"}}`,
			}
			_, err := view.CheckLock(t.Context(), upgrade.Run{ID: "run", Identity: upgrade.Identity{ClusterUID: "prod"}})
			return err
		}
		require.NoError(t, checkLockIn("prod"))
		require.ErrorContains(t, checkLockIn("restored"), "a different cluster")
		require.NoError(t, checkLockIn("prod"))
	})
}
