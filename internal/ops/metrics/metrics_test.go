package metrics_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/client"
	"github.com/refit-project/refit/internal/ops/metrics"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/checkout"
)

// temporal never answers about a cluster that it has no entry for.
type temporal struct {
	records map[string]*client.Record
	down    error
}

func (f *temporal) Ping(context.Context) error { return f.down }

func (f *temporal) Latest(ctx context.Context, cluster string) (*client.Record, error) {
	record, answers := f.records[cluster]
	if !answers {
		<-ctx.Done()
	}
	return record, errors.Join(f.down, ctx.Err())
}

func get(t *testing.T, endpoints http.Handler, path string) *httptest.ResponseRecorder {
	t.Helper()
	answer := httptest.NewRecorder()
	endpoints.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	return answer
}

func scrape(t *testing.T, endpoints http.Handler) []string {
	t.Helper()
	answer := get(t, endpoints, "/metrics")
	require.Equal(t, http.StatusOK, answer.Code, answer.Body.String())
	return regexp.MustCompile(`(?m)^refit_.*$`).FindAllString(answer.Body.String(), -1)
}

// everyKind scrapes clusters in every kind of state, on a clock that starts at 946684800.
func everyKind(t *testing.T) (lines []string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		now, minute := time.Now(), upgrade.Duration(time.Minute)
		ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
		notes := func(count int) []upgrade.NodeNote { return make([]upgrade.NodeNote, count) }
		endpoints := metrics.New(func() []string { return []string{"rolling", "late", "terminated", "adopting", "idle", "silent"} }, zap.NewNop())
		endpoints.Ready(&temporal{records: map[string]*client.Record{
			"rolling": {Status: upgrade.Status{
				UpgradeID: "a", Version: upgrade.Version{Major: 1, Minor: 34, Patch: 3}, StartedAt: ago(60), Phase: upgrade.PhaseNodes,
				Held: true, NextMove: now.Add(time.Hour), Done: 7, Pending: 5, Failed: notes(1), Broken: notes(3), LeftAlone: notes(4),
				InFlight:     []upgrade.NodeStatus{{StartedAt: ago(1)}, {StartedAt: ago(9)}},
				PhaseTimes:   upgrade.Timings{{Name: "control-plane", Count: 1, Total: 20 * minute}, {Name: "nodes", Count: 1, Total: 5 * minute}},
				PhaseBeganAt: ago(10), StepTimes: upgrade.Timings{{Name: "drain", Count: 8, Total: 4 * minute}}, DrainTimeouts: 6,
			}},
			"late": {Status: upgrade.Status{
				UpgradeID: "b", StartedAt: ago(60), EndedAt: ago(5), Phase: upgrade.PhaseFinished, PhaseBeganAt: ago(5), Outcome: upgrade.Failed,
				WindowBreached: true, Held: true, NextMove: ago(5), Findings: []upgrade.Finding{
					{Check: upgrade.CheckAlerts, Severity: upgrade.Blocker}, {Check: upgrade.CheckAlerts, Severity: upgrade.Warning},
					{Check: upgrade.CheckCapacity, Severity: upgrade.Blocker, WaivedBy: "--skip-check"},
				},
			}},
			"terminated": {Partial: true, Status: upgrade.Status{UpgradeID: "c", Kind: upgrade.KindPatch, StartedAt: ago(9), EndedAt: ago(1), Phase: upgrade.PhaseFinished, Outcome: upgrade.Failed}},
			"adopting":   {Status: upgrade.Status{UpgradeID: "d", As: "new", StartedAt: ago(1), Phase: upgrade.PhaseAdopt, Paused: true, Done: 2}},
			"idle":       nil,
		}})
		lines = scrape(t, endpoints)
		assert.Less(t, time.Since(now), 10*time.Second, "Prometheus waits no longer")
	})
	return lines
}

func TestEachClusterReportsWhatIsKnownOfItAndNoMore(t *testing.T) {
	var lines []string
	for _, line := range everyKind(t) {
		if !regexp.MustCompile(`^refit_upgrade_(phase|outcome)\{.* 0$`).MatchString(line) {
			lines = append(lines, line)
		}
	}
	want, err := os.ReadFile("testdata/scrape.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), strings.Join(lines, "\n")+"\n")
}

func TestTheExampleAlertsAndTheManualNameOnlyWhatIsExported(t *testing.T) {
	exported := strings.Join(everyKind(t), "\n")
	for _, path := range []string{"deploy/prometheus/alerts.yaml", "docs/reference/metrics.md"} {
		text, err := os.ReadFile(checkout.Path(path))
		require.NoError(t, err)
		selectors := regexp.MustCompile(`(refit_\w+)(?:\{(\w+)=~?"([^"]*)"\})?`).FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, selectors)
		for _, selector := range selectors {
			for value := range strings.SplitSeq(selector[3], "|") {
				pattern := `(?m)^` + selector[1] + `[{ ]`
				if value != "" {
					pattern += `.*\b` + selector[2] + `="` + value + `"`
				}
				assert.True(t, regexp.MustCompile(pattern).MatchString(exported), "%s names %s", path, selector[0])
			}
		}
	}
}

func TestOnlyAWorkerThatReachesTemporalIsReadyOrReportsAnUpgrade(t *testing.T) {
	endpoints := metrics.New(func() []string { return []string{"prod"} }, zap.NewNop())
	notReady := func(why string) {
		t.Helper()
		assert.Equal(t, http.StatusOK, get(t, endpoints, "/healthz").Code)
		answer := get(t, endpoints, "/readyz")
		assert.Equal(t, http.StatusServiceUnavailable, answer.Code)
		assert.Contains(t, answer.Body.String(), why)
		assert.Equal(t, []string{"refit_config_valid 1", `refit_status_readable{cluster="prod"} 0`}, scrape(t, endpoints))
	}
	notReady("starting")

	server := &temporal{records: map[string]*client.Record{"prod": {}}}
	stopping := endpoints.Ready(server)
	assert.Equal(t, http.StatusOK, get(t, endpoints, "/readyz").Code)
	assert.Contains(t, scrape(t, endpoints), `refit_upgrade_running{cluster="prod"} 1`)

	server.down = errors.New("down")
	notReady("Temporal does not answer")
	server.down = nil
	stopping()
	notReady("stopping")
}

func TestAnAddressWithNoHostIsLoopback(t *testing.T) {
	for text, want := range map[string]string{"9464": "127.0.0.1:9464", ":9464": "127.0.0.1:9464", "0.0.0.0:9464": "0.0.0.0:9464", "[::1]:9464": "[::1]:9464"} {
		address, err := metrics.ParseAddress(text)
		require.NoError(t, err)
		assert.Equal(t, want, address)
	}
	for _, text := range []string{"0", "65536", "-1", ":", "localhost", "0.0.0.0", "::1", "http://localhost:9464"} {
		_, err := metrics.ParseAddress(text)
		assert.ErrorContains(t, err, "neither a port", text)
	}
}
