package kube_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/refit-project/refit/internal/kube"
)

// quietServer is an API server with one node, on which nothing changes. It needs no socket, so the clock can be skipped.
type quietServer struct {
	lists, openWatches atomic.Int32
	down               atomic.Bool
	breakWatches       chan struct{}
}

func (s *quietServer) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.down.Load() {
		return nil, io.ErrClosedPipe
	}
	answer := httptest.NewRecorder()
	answer.Header().Set("Content-Type", "application/json")
	switch {
	case request.URL.Query().Has("watch"):
		response := answer.Result()
		response.Body = s.watch(request.Context())
		return response, nil
	case request.URL.Path == "/api/v1/nodes":
		s.lists.Add(1)
		answer.Body.WriteString(`{"apiVersion": "v1", "kind": "NodeList", "metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "w1"}}]}`)
	default:
		answer.Body.WriteString(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "prod"}}`)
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
