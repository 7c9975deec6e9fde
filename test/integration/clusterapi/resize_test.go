//go:build integration

package clusterapi

import (
	"context"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/provider/clusterapi"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

// finish calls one of the provider's steps until it is done.
func (w *world) finish(what string, step func(context.Context) (string, error)) {
	w.T.Helper()
	w.Await(what, func() bool {
		waitingFor, err := step(w.T.Context())
		w.Must(err)
		return waitingFor == ""
	})
}

func (w *world) surgePastARival(p *clusterapi.Provider, run upgrade.Run) {
	w.T.Log("a surge ends with the drained Machine, although someone has asked for another to go first")
	pair := w.machinesOf("pair")
	rival, id := pair[0], w.get(machines, pair[1]).text("spec.providerID") // Cluster API settles a tie by name
	w.edit(machines, rival, "metadata: {annotations: {cluster.x-k8s.io/delete-machine: 'yes'}}")
	w.finish("the hold", func(ctx context.Context) (string, error) { return p.Prepare(ctx, run, "pair") })
	w.Must(p.Surge(w.T.Context(), run, id))
	w.finish("the successor", func(ctx context.Context) (string, error) {
		_, waitingFor, err := p.Successor(ctx, run, id)
		return waitingFor, err
	})
	w.finish("the removal", func(ctx context.Context) (string, error) { return p.Remove(ctx, run, id) })
	assert.Equal(w.T, pair[1:], w.workers.Begun())
}

func (w *world) reserveLate(p *clusterapi.Provider, run upgrade.Run) {
	w.T.Log("spares that follow the control plane are for its version, and are given up if they never come")
	ctx, before := w.T.Context(), w.machinesOf("late")
	w.edit(controlPlanes, "prod", "status: {version: "+sandbox.OldVersion+"}") // Cluster API creates no Machine during its roll
	run.Policy.SpareWorkers = 2
	w.Await("Cluster API to say why it creates none", func() bool {
		waitingFor, err := p.Reserve(ctx, run, []string{"late"})
		w.Must(err)
		return strings.Contains(waitingFor, "is upgrading")
	})
	late := w.get(deployments, "late")
	assert.EqualValues(w.T, 3, late.value("spec.replicas"))
	assert.Equal(w.T, sandbox.NewVersion, late.text("spec.template.spec.version"))
	assert.Equal(w.T, "OnDelete", late.text("spec.rollout.strategy.type"))

	w.finish("the spares to be given up", func(ctx context.Context) (string, error) { return p.StopReserving(ctx, run) })
	assert.EqualValues(w.T, 1, w.get(deployments, "late").value("spec.replicas"))
	assert.Equal(w.T, before, w.machinesOf("late"))
	assert.NotContains(w.T, w.workers.Begun(), before[0])
	assert.NotContains(w.T, w.get(deployments, "late").GetAnnotations(), "refit.dev/replacing")
}
