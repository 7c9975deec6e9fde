//go:build integration

package unattended_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/monitors"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func TestHooksAndGatesSurroundEachNode(t *testing.T) {
	r, prometheus, dir := rig.New(t, 0), monitors.StartPrometheus(t), t.TempDir()
	r.AddNodes(append(rig.ControlPlane(1), rig.Workers("w", "storage", 2)...)...)
	touch := func(name string) { r.Must(os.WriteFile(filepath.Join(dir, name), nil, 0o600)) }
	var hooks []string
	for _, point := range []string{"beforeUpgrade", "beforeControlPlane", "afterControlPlane", "beforeNode", "afterNode", "afterUpgrade"} {
		const script = `cd "$0"; echo $1 $REFIT_NODE >>log; if [ -e "fail-$1-$REFIT_NODE" ]; then echo the shop is down; exit 1; fi`
		hooks = append(hooks, fmt.Sprintf("%[1]s: [{name: note, run: [sh, -c, %q, %q, %[1]s]}]", point, script, dir))
	}
	r.Start(rig.Config{Cluster: withProvider(r, `hooks: {%s}, monitoring: {prometheus: {url: %q}}, gates: [
		{name: ceph, pools: [storage], interval: 100ms, run: [sh, -c, 'test -e "$0/clean" || { echo 3 pgs degraded; exit 1; }', %q]},
		{name: lag, pools: [storage], interval: 100ms, query: 'lag{node={{node}}} == bool 0'}]`, strings.Join(hooks, ", "), prometheus.URL, dir)})
	prometheus.Set(`lag{node="w1"}`, 7)
	prometheus.Set(`lag{node="w2"}`, 0)
	touch("fail-afterNode-w2")

	run := r.Upgrade()
	r.AwaitOutput(run, "3 pgs degraded")
	touch("clean")
	awaitWait(r, "the gate lag (its query says no)")
	assert.False(t, r.Node("w1").Spec.Unschedulable)

	t.Log("a pause sends a node that waits at a gate back to the queue")
	r.Refit("pause").Exits(0)
	r.AwaitOutput(run, "w1: not started")
	prometheus.Set(`lag{node="w1"}`, 0)
	assert.Equal(t, []string{"w1", "w2"}, r.Outdated())
	r.Refit("resume").Exits(0)

	assert.Regexp(t, `(?s)node w2 failed: hook: the afterNode hook note failed: sh: exit status 1.*the shop is down`, run.Exits(1))
	assert.Contains(t, r.Node("w2").Annotations["refit.dev/failed"], "afterNode")
	r.Must(os.Remove(filepath.Join(dir, "fail-afterNode-w2")))
	r.Upgrade().Exits(0)

	log, err := os.ReadFile(filepath.Join(dir, "log"))
	r.Must(err)
	assert.Equal(t, "beforeUpgrade, beforeControlPlane, beforeNode cp1, afterNode cp1, afterControlPlane, beforeNode w1, afterNode w1, beforeNode w2, afterNode w2, "+
		"beforeUpgrade, beforeNode w2, afterNode w2, afterUpgrade, ", strings.ReplaceAll(string(log), "\n", ", "))
	r.KeptPromises(1)
}

func TestAGateThatStaysShutFailsTheNodeUntouched(t *testing.T) {
	r := rig.New(t, 1)
	r.Run(sandbox.Deployment("web", 1))
	r.Start(rig.Config{Cluster: withProvider(r, "gates: [{name: kafka, timeout: 1s, run: ['false']}]")})
	assert.Contains(t, r.Upgrade().Exits(1), "gave up after 1s of waiting for the gate kafka")
	assert.Equal(t, []string{"w1"}, r.Outdated())
	assert.Equal(t, 1, r.Record().LowestReady["default/web"])
	r.KeptPromises(0)
}
