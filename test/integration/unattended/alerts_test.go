//go:build integration

package unattended_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/monitors"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

func critical(name string) monitors.Labels {
	return monitors.Labels{"alertname": name, "severity": "critical", "namespace": "shop"}
}

func TestAlertsBlockHoldAndAreSilenced(t *testing.T) {
	r, alertmanager := rig.New(t, 3), monitors.StartAlertmanager(t)
	var registryIsUp atomic.Bool
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !registryIsUp.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(registry.Close)
	alertmanager.Fire(critical("CheckoutDown"))
	alertmanager.Fire(critical("BackupLate"))
	alertmanager.Fire(monitors.Labels{"alertname": "PodPending", "severity": "warning"})
	r.Start(rig.Config{Cluster: withProvider(r,
		"dependencies: [{name: registry, url: %q}], monitoring: {alertmanager: {url: %q}, health: {ignoreAlerts: [Backup*]}, silences: {lifetime: 30s}}",
		registry.URL, alertmanager.URL)})

	refusal := r.Upgrade().Exits(3)
	assert.Contains(t, refusal, "alert/shop/CheckoutDown")
	assert.Contains(t, refusal, "dependency/registry")
	assert.NotContains(t, refusal, "BackupLate")

	t.Log("with a start deadline, the checks are tried again")
	updates := r.HoldUpdates(0)
	r.Upgrade("--start-deadline", "1h", "--detach").Exits(0)
	awaitWait(r, "blocked by the pre-checks: alerts, dependencies")
	assert.Empty(t, alertmanager.Silences())
	registryIsUp.Store(true)
	alertmanager.Resolve(critical("CheckoutDown"))
	updates.Await(1)

	t.Log("one silence is kept up, also across a crash")
	first := alertmanager.ActiveSilences()
	require.Len(t, first, 1)
	assert.Equal(t, []string{"BackupLate"}, alertmanager.Unsilenced())
	r.Worker.Kill()
	r.Worker.Restart()
	r.Await("the silence to be extended", func() bool {
		active := alertmanager.ActiveSilences()
		require.LessOrEqual(t, len(active), 1)
		return len(active) == 1 && active[0].EndsAt.After(first[0].EndsAt)
	})

	t.Log("a new alert holds the roll, and so does a source that is away")
	alertmanager.Fire(critical("DiskFull"))
	updates.Release()
	assert.True(t, awaitWait(r, "critical alerts to clear: DiskFull").Held)
	r.Refit("pause").Exits(0)
	r.Await("the pause to lift the silence", func() bool { return len(alertmanager.ActiveSilences()) == 0 })
	alertmanager.Stop()
	r.Refit("resume").Exits(0)
	awaitWait(r, "the source of alerts to answer")
	assert.Len(t, r.Outdated(), 2)

	alertmanager.Start() // it has forgotten its alerts
	r.Refit("watch").Exits(0)
	assert.Empty(t, alertmanager.ActiveSilences())
	r.KeptPromises(1)
}

func TestAWaivedAlertHoldsNothingAndANewOneFailsThePostcheck(t *testing.T) {
	r, alertmanager := rig.New(t, 1), monitors.StartAlertmanager(t)
	alertmanager.Fire(critical("Known"))
	r.Start(rig.Config{Cluster: withProvider(r, "monitoring: {alertmanager: {url: %q}, health: {holdTimeout: 1s}, silences: {}}", alertmanager.URL)})

	updates := r.HoldUpdates(0)
	run := r.Upgrade("--skip-check", "alerts")
	updates.Await(1)
	alertmanager.Fire(critical("Regression"))
	updates.Release()
	assert.Contains(t, run.Exits(1), "post-check: gave up after 1s of waiting for critical alerts to clear: Regression\n")
	assert.Len(t, alertmanager.Silences(), 1)
	assert.Empty(t, alertmanager.ActiveSilences())

	t.Log("cleanup lifts the silence of a run that was terminated")
	updates = r.HoldUpdates(0)
	r.Upgrade("--skip-check", "alerts", "--force", "--detach").Exits(0)
	updates.Await(1)
	r.Worker.Temporal("workflow", "terminate", "--workflow-id", upgrade.WorkflowIDPrefix+rig.Name).Exits(0)
	updates.Release()
	require.Len(t, alertmanager.ActiveSilences(), 1)
	r.Refit("cleanup").Exits(0)
	assert.Empty(t, alertmanager.ActiveSilences())

	t.Log("a run that cannot commence in time fails")
	r.AddNodes(sandbox.Node{Name: "late"})
	assert.Contains(t, r.Upgrade("--start-deadline", "3s").Exits(1), "had not commenced by its start deadline of 3s")
	assert.True(t, r.Status().WindowBreached)
	assert.Equal(t, []string{"late"}, r.Outdated())
	r.LeftNothing()
}
