//go:build integration

package monitoring_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/monitors"
)

func TestOnlyThisClustersCriticalAlertsCount(t *testing.T) {
	t.Parallel()
	am := monitors.StartAlertmanager(t)
	m := monitor(t, "prod", `
alertmanager: {url: %s}
health: {matchers: ['cluster=~"prod|"'], ignoreAlerts: [Noisy*], ignoreNamespaces: [dev-*]}`, am.URL)
	require.Empty(t, firing(t, m))

	first := alert("PodDown", "critical", "namespace", "shop", "pod", "a")
	for _, labels := range []monitors.Labels{
		first,
		alert("PodDown", "critical", "namespace", "shop", "pod", "b"),
		alert("EtcdDown", "critical", "cluster", "prod"),
		alert("EtcdDown", "critical", "cluster", "prod-2"),
		alert("Slow", "warning"),
		alert("NoisyDisk", "critical"),
		alert("PodDown", "critical", "namespace", "dev-1"),
	} {
		am.Fire(labels)
	}
	require.Equal(t, []string{"alert/EtcdDown", "alert/shop/PodDown", "alert/shop/PodDown"}, firing(t, m))
	before, err := m.Firing(t.Context())
	require.NoError(t, err)

	am.Resolve(first)
	assert.Equal(t, []string{"alert/EtcdDown", "alert/shop/PodDown"}, firing(t, m))
	am.Fire(first)
	after, err := m.Firing(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before, after, "an alert that comes back has the same id")

	paging := monitor(t, "prod", `{alertmanager: {url: %s}, health: {severities: [warning], ignoreNamespaces: ["*"]}}`, am.URL)
	assert.Equal(t, []string{"alert/Slow"}, firing(t, paging))

	am.Stop()
	_, err = m.Firing(t.Context())
	require.ErrorContains(t, err, "connection refused")
	assert.Empty(t, upgrade.CauseOf(err), "an outage passes")
}

func TestAPersonsSilenceExcusesAnAlertAndRefitsOwnDoesNot(t *testing.T) {
	t.Parallel()
	am := monitors.StartAlertmanager(t)
	m := monitor(t, "prod", `{alertmanager: {url: %s}, health: {}, silences: {workers: [severity=critical]}}`, am.URL)
	am.Fire(alert("Known", "critical"))
	am.Fire(alert("New", "critical"))
	id := am.AddSilence("on-call", "being fixed", is("alertname", "Known"))
	require.NoError(t, m.Keep(t.Context(), upgrade.SilenceWorkers, "run-1"))
	require.Empty(t, am.Unsilenced())

	assert.Equal(t, []string{"alert/New"}, firing(t, m))
	am.Expire(id)
	assert.Equal(t, []string{"alert/Known", "alert/New"}, firing(t, m))
}
