//go:build integration

package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestAWatchThatHasStalledCannotBreakTheBudget(t *testing.T) {
	r := rig.New(t, 2)
	proxy := r.NewProxy()
	r.Start(rig.Config{Proxy: proxy, Policy: "readyTimeout: 2s"})
	stalled := proxy.Answer(watches("/nodes"), func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	})
	r.Refit("plan", "--to", sandbox.NewVersion).Exits(0)
	stalled.Await("the watch on nodes")
	_, err := r.Client.CoreV1().Nodes().Patch(t.Context(), "w2", types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
	r.Must(err)

	output := r.Upgrade().Exits(1)
	assert.Contains(t, output, "w1: not started: other nodes went down before its turn came")
	assert.Contains(t, output, "used up by w2 (cordoned)")
	assert.Equal(t, []string{"w2"}, r.Record().Cordoned)
	r.KeptPromises(1, "w2")
}

func TestMoreNodesTakeNoMoreListsOfNodesOrPods(t *testing.T) {
	r := rig.New(t, 6)
	r.Run(sandbox.Deployment("web", 6), sandbox.BudgetMinAvailable("web", "5"), sandbox.DaemonSet("agent"))
	proxy := r.NewProxy()
	r.Start(rig.Config{Proxy: proxy})
	var lists atomic.Int32
	proxy.Hold(func(request rig.Request) bool {
		path, query, _ := strings.Cut(request.URL, "?")
		whole := strings.HasSuffix(path, "/nodes") || strings.HasSuffix(path, "/pods") || strings.HasSuffix(path, "/leases")
		if whole && request.Method == http.MethodGet && !strings.Contains(query, "Selector=") && !strings.Contains(query, "watch=") {
			lists.Add(1)
		}
		return false
	})
	listsIn := func(flags ...string) int32 {
		lists.Store(0)
		r.Upgrade(flags...).Exits(0)
		return lists.Load()
	}

	forOne := listsIn("--node", "w1")
	assert.Positive(t, forOne)
	assert.LessOrEqual(t, listsIn(), forOne, "five nodes against one")
	r.KeptPromises(1)
}

func watches(resource string) rig.Match {
	return func(request rig.Request) bool {
		return reads(resource+"?")(request) && strings.Contains(request.URL, "watch=true")
	}
}
