//go:build integration

package monitoring_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/ops/monitoring"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/monitors"
)

func TestPrometheusAnswersForAlertsAndGates(t *testing.T) {
	t.Parallel()
	const rules = "testdata/rules.yaml"
	output, err := exec.CommandContext(t.Context(), monitors.Promtool(t), "check", "rules", rules).CombinedOutput()
	require.NoError(t, err, "%s", output)
	prometheus := monitors.StartPrometheus(t, monitors.Rules(rules))
	m := monitor(t, "prod", `{prometheus: {url: %s}, health: {}}`, prometheus.URL)

	t.Run("pending and minor alerts do not count", func(t *testing.T) {
		require.Empty(t, firing(t, m))
		prometheus.Set(`disk_used{namespace="shop"}`, 95)
		prometheus.Await(`count(ALERTS) == 3`)
		assert.Equal(t, []string{"alert/shop/DiskFull"}, firing(t, m))
		prometheus.Set(`disk_used{namespace="shop"}`, 75)
		prometheus.Await(`count(ALERTS) == 1`)
		assert.Empty(t, firing(t, m))
	})

	prometheus.Set(`synced{node="a"}`, 1)
	prometheus.Set(`synced{node="b"}`, 0)
	t.Run("yes needs samples, and none that is 0 or NaN", func(t *testing.T) {
		for query, want := range map[string]bool{
			`synced{node="a"}`: true, `synced > 0`: true, `vector(-1)`: true, `1 + 1`: true, `1 / 0`: true,
			`synced`: false, `synced{node="c"}`: false, `synced == bool 1`: false, `synced / synced`: false, `0`: false, `NaN`: false,
		} {
			got, err := m.Query(t.Context(), query)
			require.NoError(t, err, query)
			assert.Equal(t, want, got, query)
		}
	})

	t.Run("only a query that can never be answered is final", func(t *testing.T) {
		for query, reason := range map[string]string{`synced{`: "parse error", `synced[1m]`: "gives a matrix", `"yes"`: "gives a string"} {
			_, err := m.Query(t.Context(), query)
			require.ErrorContains(t, err, reason)
			assert.Equal(t, upgrade.BadRequest, upgrade.CauseOf(err), query)
		}
		_, err := m.Query(t.Context(), `synced + on(job) synced`)
		require.ErrorContains(t, err, "duplicate series")
		assert.Empty(t, upgrade.CauseOf(err))
	})

	t.Run("quoted text stays text", func(t *testing.T) {
		for _, text := range []string{`b"} or synced{node="a`, `back\slash`, "two\nlines", "`'#", "nœud 🙂 \ufffd", "a&b=c+d%"} {
			echoed := prometheus.Query(`absent(synced{node=` + monitoring.Quote(text) + `})`)
			require.Len(t, echoed, 1, text)
			assert.EqualValues(t, text, echoed[0].Metric["node"])
			yes, err := m.Query(t.Context(), `synced{node=`+monitoring.Quote(text)+`}`)
			require.NoError(t, err, text)
			assert.False(t, yes, text)
		}
	})

	t.Run("the wrong server is not a healthy one", func(t *testing.T) {
		_, err := monitor(t, "prod", `{alertmanager: {url: %s}, health: {}}`, prometheus.URL).Firing(t.Context())
		require.ErrorContains(t, err, "404")
	})

	prometheus.Stop()
	_, err = m.Firing(t.Context())
	require.ErrorContains(t, err, "connection refused")
	_, err = m.Query(t.Context(), "1")
	require.ErrorContains(t, err, "connection refused")
	assert.Empty(t, upgrade.CauseOf(err))
}
