//go:build integration

package monitoring_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/refit-project/refit/internal/ops/monitoring"
	"github.com/refit-project/refit/test/monitors"
)

// monitor reads a cluster's monitoring block.
func monitor(t *testing.T, cluster, format string, args ...any) *monitoring.Monitor {
	t.Helper()
	decoder := yaml.NewDecoder(strings.NewReader(fmt.Sprintf(format, args...)))
	decoder.KnownFields(true)
	var config monitoring.Config
	require.NoError(t, decoder.Decode(&config))
	m, err := monitoring.New(config, t.TempDir(), cluster)
	require.NoError(t, err)
	return m
}

func firing(t *testing.T, m *monitoring.Monitor) (objects []string) {
	t.Helper()
	alerts, err := m.Firing(t.Context())
	require.NoError(t, err)
	for _, alert := range alerts {
		objects = append(objects, alert.Object())
	}
	return objects
}

func alert(name, severity string, pairs ...string) monitors.Labels {
	labels := monitors.Labels{"alertname": name, "severity": severity}
	for i := 0; i < len(pairs); i += 2 {
		labels[pairs[i]] = pairs[i+1]
	}
	return labels
}

func is(name, value string) monitors.Matcher {
	return monitors.Matcher{Name: name, Value: value, IsEqual: true}
}

// inFrontOf returns the URL of a proxy that hands each request to handle, along with the real server.
func inFrontOf(t *testing.T, address string, handle func(http.ResponseWriter, *http.Request, http.Handler)) string {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	server := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
