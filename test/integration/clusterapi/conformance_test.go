//go:build integration

package clusterapi

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/conformance"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func (w *world) conform() {
	conformance.Run(w.T, conformance.Platform{
		Rig: w.Rig, ControlPlane: &w.controlPlane, Workers: &w.workers, MaxUnavailable: 1, Leftovers: w.leftovers, Holds: true,
	})
	assert.Len(w.T, w.workers.Begun(), 3, "Machines deleted")
	assert.Equal(w.T, slices.Repeat([]string{"image-1.34.3"}, 3), w.images())
}

func TestAPlainClusterConforms(t *testing.T) {
	w := &world{Rig: rig.NewOld(t), statusLies: true}
	w.build(render("plain.yaml", plain{sandbox.OldVersion, map[string]int{"main": 3, "empty": 0}}), 4)
	w.Run(sandbox.Deployment("web", 3))
	strategy := w.get(deployments, "main").value("spec.rollout")
	const image = "'image-{{version}}'"
	w.Start(w.config("templates: {controlPlane: "+image+", deployments: {main: "+image+", empty: "+image+"}}", "maxSurge: 0, maxUnavailable: 1"))

	w.conform()

	for _, d := range w.all(deployments) {
		assert.Equal(t, strategy, d.value("spec.rollout"), d.GetName())
		assert.Equal(t, sandbox.NewVersion, d.text("spec.template.spec.version"), d.GetName())
		assert.Equal(t, "image-1.34.3", d.text("spec.template.spec.infrastructureRef.name"), d.GetName())
	}
	assert.Equal(t, "image-1.34.3", w.get(controlPlanes, "prod").text("spec.machineTemplate.spec.infrastructureRef.name"))
}

func TestATopologyConformsWithSurge(t *testing.T) {
	w := &world{Rig: rig.NewOld(t)}
	w.build(render("topology.yaml", `machineDeployments: [
      {name: a, class: worker, replicas: 2},
      {name: b, class: worker, replicas: 1, rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 3}}}}]`), 4)
	w.Run(sandbox.Deployment("web", 3))
	workers := w.get(clusters, "prod").value("spec.topology.workers")
	w.Start(w.config("variables: {image: 'image-{{version}}'}", "maxSurge: 1"))

	w.conform()

	assert.Equal(t, workers, w.get(clusters, "prod").value("spec.topology.workers"), "strategies and replicas")
	assert.Equal(t, []int{3, 3, 3}, w.othersAtRemoval(), "the other workers that were running as each was deleted")
}
