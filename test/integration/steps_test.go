//go:build integration

package integration

import (
	"context"
	"net/http"
	"strings"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

// step is a point in an upgrade of w1 and w2, known by a request that the worker makes there.
type step struct {
	name  string
	match rig.Match
	stage stage
}

// stage says what a cancel can still do at a step.
type stage int

const (
	untouched  stage = iota // no machine has been touched
	committed               // w1 is seen through, whatever happens
	inService               // w1 is back, and w2 has not begun
	lastLook                // both are done
	concluding              // the outcome is settled
)

// stepsOf lists the steps in the order in which a run reaches them. W1 must have a pod to evict.
func stepsOf(r *rig.Rig) []step {
	updated := func(match rig.Match) rig.Match {
		return func(request rig.Request) bool {
			return match(request) && r.Kubelet("w1").Version() == sandbox.NewVersion
		}
	}
	inventory := reads("/readyz")
	return []step{
		{"lock", sends(http.MethodPost, "/configmaps", ""), untouched},
		{"pre-check", reads("/poddisruptionbudgets"), untouched},
		{"baseline", sends(http.MethodPut, "/configmaps/refit-lock", ""), untouched},
		{"choice of nodes", inOrder(sends(http.MethodPut, "/configmaps/refit-lock", ""), inventory), untouched},
		{"claim", patches("w1", `"refit.dev/claimed":"`), untouched},
		{"cordon", patches("w1", `"unschedulable":true`), untouched},
		{"drain", evicts, untouched},
		{"begin update", beginsUpdate("w1"), untouched},
		{"wait ready", updated(reads("/leases/w1")), committed},
		{"wait for DaemonSets", updated(reads("spec.nodeName%3Dw1")), committed},
		{"uncordon", patches("w1", `"unschedulable":null`), committed},
		{"wait for workloads", updated(reads("/deployments/")), inService},
		{"validate", inOrder(updated(reads("/deployments/")), reads("spec.nodeName%3Dw1")), inService},
		{"finish", patches("w1", `"refit.dev/done":"`), committed},
		{"taint", patches("w2", "refit.dev/outdated"), inService},
		{"post-check", inOrder(patches("w2", `"refit.dev/done":"`), inventory, inventory), lastLook},
		{"restore", patches("w1", `"annotations":null`), concluding}, // its last mark goes
		{"unlock", sends(http.MethodDelete, "/configmaps/refit-lock", ""), concluding},
	}
}

func sends(method, url, body string) rig.Match {
	return func(request rig.Request) bool {
		return request.Method == method && strings.Contains(request.URL, url) && strings.Contains(request.Body, body)
	}
}

func reads(url string) rig.Match { return sends(http.MethodGet, url, "") }

func patches(node, text string) rig.Match { return sends(http.MethodPatch, "/nodes/"+node, text) }

func beginsUpdate(node string) rig.Match { return patches(node, `"refit.dev/updating":"`) }

func evicts(request rig.Request) bool { return strings.Contains(request.URL, "/eviction") }

// inOrder matches the last of several requests, once the others have gone by.
func inOrder(matches ...rig.Match) rig.Match {
	return func(request rig.Request) bool {
		if matches[0](request) {
			matches = matches[1:]
		}
		return len(matches) == 0
	}
}

// runOn deploys pods that start on the node, and can move, with no handoff.
func runOn(r *rig.Rig, node, app string, replicas int32) {
	r.T.Helper()
	deployment := sandbox.Singleton(app)
	deployment.Spec.Replicas = &replicas
	sandbox.PreferNode(&deployment.Spec.Template.Spec, node)
	r.Run(deployment)
}

// goesLast keeps an empty node from going first, as it would while another's drain has to wait for a budget.
func goesLast(r *rig.Rig, node string) {
	r.T.Helper()
	deployment := sandbox.Deployment("temporal", 1)
	deployment.Spec.Template.Labels["refit.dev/self"] = "true"
	sandbox.PreferNode(&deployment.Spec.Template.Spec, node)
	r.Run(deployment)
}

// unreadyOnceMoved keeps web's pods from being ready again after they have left w1, of three nodes, until the release.
// That goes for w1 too, where a pod lands if the scheduler is slower than the update.
func unreadyOnceMoved(r *rig.Rig) (release func()) {
	const app = "web"
	r.T.Helper()
	for _, node := range []string{"w2", "w3"} {
		r.Must(r.Kubelet(node).KeepPodsUnready(r.T.Context(), app))
	}
	r.AfterUpdate(func(ctx context.Context, call sandbox.Call) error {
		if call.Node != "w1" {
			return nil
		}
		return r.Kubelet("w1").KeepPodsUnready(ctx, app)
	})
	return func() {
		for _, node := range []string{"w1", "w2", "w3"} {
			r.Kubelet(node).ReleasePods()
		}
	}
}
