package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
)

func TestWithNoConfigTheWorkerPlansTheCurrentContext(t *testing.T) {
	r := rig.New(t, 2)
	r.Worker = r.WorkerWith([]string{"KUBECONFIG=" + r.Kubeconfig})

	command := r.Refit("plan", "--to", "1.34.3", "-o", "json")
	command.Exits(0)
	assert.Equal(t, 2, rig.Decode[upgrade.Plan](command).NodesToUpdate())

	assert.Contains(t, r.Refit("upgrade", "--to", "1.34.3", "--yes").Exits(3), "✗ provider")
	assert.Empty(t, r.List(), "no run was started")
	r.LeftNothing()
}

func TestBadRequestsAreRefusedBeforeAnythingIsTouched(t *testing.T) {
	r := rig.New(t, 2)
	r.Start(rig.Config{Alias: "staging"})

	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"prdo", "--to", "1.34.3"}, 2, `no cluster "prdo": it has prod, staging`},
		{[]string{"--to", "1.34.3"}, 2, "name a cluster"},
		{[]string{"prod", "--to", "1.34.3", "--node", "w9"}, 2, `no node "w9"`},
		{[]string{"prod", "--to", "1.34.3", "--pool", "gpu"}, 2, `no pool "gpu"`},
		{[]string{"prod", "--to", "1.34.3", "--role", "control-plane"}, 2, "no node matches"},
		{[]string{"prod", "--to", "1.34.3", "--topology-key", "zoen"}, 2, `no node has the topology key "zoen"`},
		{[]string{"prod"}, 2, "--to is missing"},
		{[]string{"prod", "--to", "1.34.3", "--max-unavailable", "0"}, 2, "no worker could ever start"},
		{[]string{"prod", "--to", "1.34.3", "--max-surge", "1"}, 2, "needs a provider that replaces machines"},
		{[]string{"prod", "--to", "1.34.3", "--cloudonly"}, 2, "allowCloudOnly"},
		{[]string{"prod", "--to", "1.34.3", "--cordon-only"}, 2, "allowUndrained"},
		{[]string{"prod", "--to", "1.34.3", "--fail-on-drain-error=false"}, 2, "allowUndrained"},
		{[]string{"prod", "--to", "1.33.4"}, 3, "downgrade"},
		{[]string{"prod", "--to", "1.37.0"}, 3, "1.34 -> 1.35 -> 1.36 -> 1.37"},
	} {
		assert.Contains(t, r.Refit(append([]string{"upgrade", "--yes"}, c.args...)...).Exits(c.code), c.says)
	}
	assert.Contains(t, r.Refit("status", "prdo").Exits(2), `no cluster "prdo"`)
	assert.Contains(t, r.Refit("status", "prod").Exits(1), "no upgrade on record")

	assert.Empty(t, r.Record().Cordoned)
	r.LeftNothing()

	r.StopAPIServer()
	assert.Contains(t, r.Upgrade().Exits(3), "cannot reach the cluster")
}

func TestABadConfigStopsTheWorkerWithOneMessage(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "refit.yaml")
	require.NoError(t, os.WriteFile(path, []byte("clusters:\n  prod:\n    kubeconfg: x\n"), 0o600))

	output := rig.Exec(t, rig.Environment(dir), rig.Program("refit-worker"), "--config", path, "--data-dir", filepath.Join(dir, "data")).Exits(2)
	assert.Contains(t, output, "line 3")
	assert.Contains(t, output, "kubeconfg")
	assert.NoDirExists(t, filepath.Join(dir, "data"))
}

func TestCheckJudgesAConfigAndStartsNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	check := func(cluster string) *rig.Command {
		path := filepath.Join(dir, "refit.yaml")
		require.NoError(t, os.WriteFile(path, []byte("clusters: {prod: "+cluster+"}"), 0o600))
		return rig.Exec(t, rig.Environment(dir), rig.Program("refit-worker"), "--config", path, "--data-dir", filepath.Join(dir, "data"), "--check")
	}
	assert.Contains(t, check(`{provider: {command: {run: ["true"]}}}`).Exits(0), "is valid, and serves prod")
	assert.Contains(t, check(`{provider: {command: {run: [./missing.sh]}}}`).Exits(2), "missing.sh")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c}}],
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]}`), 0o600))
	assert.Contains(t, check(`{kubeconfig: kubeconfig}, staging: {kubeconfig: kubeconfig}`).Exits(2), "the clusters prod and staging both lead to https://127.0.0.1:1")
	assert.Contains(t, check(`{policy: {maxUnavailable: 0}}`).Exits(2), "no worker could ever start")
	assert.NoDirExists(t, filepath.Join(dir, "data"))
}
