//go:build integration

package observe

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/checkout"
	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/monitors"
	"github.com/refit-project/refit/test/rig"
)

var rules = checkout.Path("deploy/prometheus/alerts")

func freePort(r *rig.Rig) string {
	ports, err := daemon.FreePorts(r.T.Context(), 1)
	r.Must(err)
	return strconv.Itoa(ports[0])
}

func TestTheExampleAlertsPassTheirOwnTests(t *testing.T) {
	t.Parallel()
	assert.Contains(t, rig.Exec(t, nil, monitors.Promtool(t), "test", "rules", rules+"_test.yaml").Exits(0), "SUCCESS")
}

func TestPrometheusSeesTheSameUpgradeBeforeAndAfterACrash(t *testing.T) {
	r := rig.New(t, 3)
	port := freePort(r)
	address := "127.0.0.1:" + port
	prometheus := monitors.StartPrometheus(t, monitors.Scrape("refit", address), monitors.Rules(rules+".yaml"))
	sees := func(conditions ...string) {
		t.Helper()
		for _, condition := range conditions {
			prometheus.Await("refit_upgrade_" + condition)
		}
	}
	// The present phase's duration is the one value that moves by itself.
	snapshot := func() (samples []string) {
		r.Await("a scrape that succeeds", func() bool {
			samples = nil
			for _, sample := range prometheus.Query(`{__name__=~"refit_upgrade_.*"} unless on (phase) (refit_upgrade_phase{phase="nodes"} == 1)`) {
				samples = append(samples, fmt.Sprint(sample.Metric, " ", sample.Value))
			}
			return len(samples) > 0
		})
		return samples
	}
	survivesACrash := func() {
		t.Helper()
		before := snapshot()
		r.Worker.Kill()
		prometheus.Await(`up{job="refit"} == 0 unless on () refit_upgrade_running`)
		r.Worker.Restart()
		assert.ElementsMatch(t, before, snapshot())
	}
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Args: []string{"--metrics-address", port}})
	sees(`running{cluster="prod"} == 0`)
	assert.Len(t, snapshot(), 1, "there is no upgrade to describe")

	r.Upgrade("--detach").Exits(0)
	hold.Await(1)
	sees(`running == 1`, `phase{phase="nodes"} == 1`, `nodes{state="done"} == 1`, `nodes{state="in-flight"} == 1`, `nodes{state="pending"} == 1`)
	r.Refit("pause").Exits(0)
	hold.Release()
	sees(`paused == 1`, `nodes{state="done"} == 2`)
	sees(`step_duration_seconds_count{step="drain"} == 2`, `phase_duration_seconds{phase="nodes"} > 0`)
	prometheus.Await(`ALERTS{alertname="RefitUpgradePaused", cluster="prod"}`)
	survivesACrash()

	r.Refit("resume").Exits(0)
	r.Refit("watch").Exits(0)
	status := r.Status()
	sees(`outcome{outcome="completed"} == 1`, `running == 0`, `nodes{state="done"} == 3`,
		fmt.Sprintf(`info{upgrade_id=%q, version="v1.34.3"}`, status.UpgradeID), fmt.Sprint(`end_timestamp_seconds == `, status.EndedAt.Unix()))
	sees(`step_duration_seconds_count{step="drain"} == 3`, `phase_duration_seconds{phase="pre-check"} > 0`)
	survivesACrash()

	// The result that the worker remembers gives way to the next run's.
	r.Worker.Temporal("workflow", "start", "-w", "refit/prod", "--type", "UpgradeCluster", "--task-queue", "refit",
		"--input", `{"cluster": "prod", "version": "1.30.0", "force": true}`).Exits(0)
	sees(`outcome{outcome="refused"} == 1`, `check_failed{check="downgrade"} == 1`)
	prometheus.Await(`ALERTS{alertname="RefitUpgradeDidNotComplete", alertstate="firing", outcome="refused"}`)
}
