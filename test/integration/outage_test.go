//go:build integration

package integration

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestAnOutageLongerThanTheDrainTimeoutFailsNothing(t *testing.T) {
	r := rig.New(t, 2)
	runOn(r, "w1", "web", 2)
	goesLast(r, "w2")
	r.Run(sandbox.BudgetMinAvailable("web", "1"))
	r.Must(r.Kubelet("w2").KeepPodsUnready(t.Context(), "web"))
	r.Start(rig.Config{})

	run := r.Upgrade("--drain-timeout", "25s")
	r.AwaitOutput(run, "w1: waiting for pod default/web")
	r.StopAPIServer()
	back := time.After(30 * time.Second)
	r.AwaitOutput(run, "w1: waiting for an error to pass")
	<-back
	assert.Empty(t, r.Record().Updates, "an error is not an empty node")
	r.Must(r.StartAPIServer(t.Context()))
	r.Kubelet("w2").ReleasePods()

	run.Exits(0)
	assert.Equal(t, []string{"w1", "w2"}, r.Record().Cordoned, "no node was given back")
	assert.Equal(t, 1, r.Record().LowestReady["default/web"])
	r.KeptPromises(1)
}

func TestErrorsDuringADrainNeverMeanThatSomethingIsGone(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, http.StatusText(code), code) }
	}
	for name, fault := range map[string]http.HandlerFunc{
		"500":      status(http.StatusInternalServerError),
		"bare 404": status(http.StatusNotFound),
		"401":      status(http.StatusUnauthorized),
		"reset":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, 2)
			runOn(r, "w1", "web", 2)
			goesLast(r, "w2")
			r.Run(sandbox.BudgetMinAvailable("web", "1"), sandbox.DaemonSet("agent"))
			proxy := r.NewProxy()
			r.Start(rig.Config{Proxy: proxy})

			cordon := proxy.Hold(patches("w1", `"unschedulable":true`))
			run := r.Upgrade()
			cordon.Await("the cordon")
			traps := map[string]*rig.Trap{"an eviction": proxy.Answer(evicts, fault)}
			proxy.Answer(reads("/daemonsets/agent"), fault) // its pod must not pass for an orphan
			for _, url := range []string{"/configmaps/refit-lock", "/nodes/w1", "spec.nodeName%3Dw1", "/deployments/web"} {
				traps[url] = proxy.Answer(reads(url), fault)
			}
			cordon.Release()

			run.Exits(0)
			for what, trap := range traps {
				trap.Await(what)
			}
			assert.Equal(t, []string{"w1", "w2"}, r.Record().Cordoned)
			assert.Equal(t, 1, r.Record().LowestReady["default/web"])
			r.KeptPromises(1)
		})
	}
}

func TestAnOutageBetweenAnUpdateAndItsUncordonBreaksNoNode(t *testing.T) {
	r := rig.New(t, 3)
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})
	run := r.Upgrade()
	hold.Await(2)
	for _, node := range []string{"w2", "w3"} {
		r.Must(r.Kubelet(node).SetReady(t.Context(), false))
	}
	hold.Release()
	r.AwaitOutput(run, "w2: waiting for the node to be Ready")
	r.AwaitOutput(run, "w3: waiting for the node to be Ready")

	r.StopAPIServer()
	r.AwaitOutput(run, "w2: waiting for an error to pass")
	r.Must(r.StartAPIServer(t.Context()))
	for _, node := range []string{"w2", "w3"} {
		r.Must(r.Kubelet(node).SetReady(t.Context(), true))
	}
	run.Exits(0)
	assert.Len(t, r.Record().Updates, 3)
	r.KeptPromises(2)
}
