package monitoring_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/refit-project/refit/internal/ops/monitoring"
	"github.com/refit-project/refit/internal/upgrade"
)

// neverDialled is for tests of the config alone.
const neverDialled = "alertmanager: {url: http://127.0.0.1}\n"

func read(text string) (*monitoring.Monitor, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	var config monitoring.Config
	if err := decoder.Decode(&config); err != nil {
		return nil, err
	}
	return monitoring.New(config, "", "prod")
}

func TestEachPartIsOffUntilItIsPresent(t *testing.T) {
	for text, want := range map[string][2]time.Duration{
		"":                   {0, 0},
		"health: {}":         {30 * time.Minute, 0},
		"silences: {}":       {0, 30 * time.Minute},
		"health:\nsilences:": {30 * time.Minute, 30 * time.Minute},
		"health: {holdTimeout: 1h}\nsilences: {lifetime: 5s}": {time.Hour, 5 * time.Second},
	} {
		m, err := read(neverDialled + text)
		require.NoError(t, err, text)
		assert.Equal(t, want, [2]time.Duration{m.AlertHold(), m.SilenceLifetime()}, text)
	}
}

func TestWithNoConfigNothingIsAsked(t *testing.T) {
	m, err := monitoring.New(monitoring.Config{}, "", "prod")
	require.NoError(t, err)
	alerts, err := m.Firing(t.Context())
	require.NoError(t, err)
	assert.Empty(t, alerts)
	require.NoError(t, m.CheckSilences(t.Context()))
	require.NoError(t, m.Keep(t.Context(), upgrade.SilenceWorkers, "run-1"))
	assert.False(t, m.CanQuery())
	_, err = m.Query(t.Context(), "1")
	assert.Equal(t, upgrade.BadRequest, upgrade.CauseOf(err))
}

func TestABadConfigNamesItsCause(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"health: {}", "monitoring.health: there is neither"},
		{"silences: {}", "monitoring.silences: there is no alertmanager"},
		{"prometheus: {}", "monitoring.prometheus: url must be"},
		{neverDialled + "health: {source: prometheus}", "no block of that name"},
		{neverDialled + "health: {source: grafana}", "source must be alertmanager or prometheus"},
		{neverDialled + "health: {ignore: [a]}", "field ignore not found"},
		{neverDialled + "health: {matchers: [cluster]}", "expected one label"},
		{neverDialled + "health: {matchers: [cluster==prod]}", "expected one label"},
		{neverDialled + `health: {matchers: ["cluster='prod'"]}`, "expected one label"},
		{neverDialled + "health: {matchers: ['a=b,c=d']}", "expected one label"},
		{neverDialled + `health: {matchers: ['a="b", c="d"']}`, "expected one quoted value"},
		{neverDialled + `health: {matchers: ['a=~"b)(c"']}`, "error parsing regexp"},
		{neverDialled + "silences: {lifetime: 4s}", "at least 5s"},
		{neverDialled + "silences: {workers: []}", "workers: at least one matcher"},
		{neverDialled + "silences: {controlPlane: [a=~.*, b!=c]}", "controlPlane: at least one matcher"},
	} {
		_, err := read(c.text)
		assert.ErrorContains(t, err, c.want, c.text)
	}
}
