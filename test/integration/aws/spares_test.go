//go:build integration

package aws_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/cloud"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

// Of the two groups, one can launch no spare until the run has given up on it. It then gets one late.
func sparesTakePodsAndGoDrained(w *world) {
	t := w.T
	w.addGroup(cloud.Group{Name: "nodes", Desired: 1})
	web := sandbox.Deployment("web", 4)
	web.Spec.Template.Spec.NodeSelector = map[string]string{sandbox.PoolLabel: "nodes"}
	w.Run(web)
	w.addGroup(cloud.Group{Name: "scarce", Desired: 1})
	w.account.Change("scarce", func(g *cloud.Group) { g.LaunchError = "We currently do not have sufficient capacity" })
	notices := make(chan upgrade.Notification, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		var notice upgrade.Notification
		if assert.NoError(t, json.NewDecoder(request.Body).Decode(&notice)) && notice.Event == upgrade.NoticeNoSpares {
			notices <- notice
		}
	}))
	t.Cleanup(receiver.Close)
	w.Start(rig.Config{
		Policy: "spareWorkers: 1, spareTimeout: 20s, maxSurge: 0", Cluster: "provider: {autoScaling: {image: {id: " + w.newImage + "}}}",
		Notify: "webhooks: [{url: {env: WEBHOOK_URL}}]", Env: append(cloud.Environment(w.account.URL), "WEBHOOK_URL="+receiver.URL),
	})
	var crash sync.Once
	killed := make(chan string, 1)
	w.account.After("TerminateInstanceInAutoScalingGroup", func(call cloud.Call) {
		if call.Params.Get("ShouldDecrementDesiredCapacity") == "true" {
			crash.Do(func() {
				w.Worker.Kill()
				killed <- call.Params.Get("InstanceId")
			})
		}
	})

	run := w.Upgrade()
	w.Await("the spare", func() bool { return len(w.account.Instances("nodes")) == 2 })
	spare := w.account.Instances("nodes")[1].ID
	w.Await("the notice", func() bool { return len(notices) > 0 })
	assert.Contains(t, (<-notices).Message, "sufficient capacity")
	assert.Equal(t, "true", w.Node(spare).Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"])
	w.account.Change("scarce", func(g *cloud.Group) { g.LaunchError = "" })
	w.Await("a pod on the spare", func() bool {
		pods, err := w.Client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + spare})
		return err == nil && len(pods.Items) > 0
	})
	w.Await("a crash as a spare is released", func() bool { return len(killed) > 0 })
	require.Equal(t, spare, <-killed)
	w.Worker.Restart()
	run.Exits(0)

	for _, name := range []string{"nodes", "scarce"} {
		_, images := w.running(name)
		assert.Equal(t, []string{w.newImage}, images)
		g := w.account.Group(name)
		assert.Equal(t, []int{1, 1, 1}, []int{g.Min, g.Desired, g.Max})
		assert.Empty(t, g.Suspended)
	}
	assert.Len(t, w.account.Terminations(), 4)
	assert.Len(t, w.nodeNames(), 2)
	w.Await("the pods to be back", func() bool { return w.ReadyPods("web") == 4 })
	w.endedCleanly()
}
