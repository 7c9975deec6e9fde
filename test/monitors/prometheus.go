package monitors

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// Prometheus scrapes and evaluates four times a second.
type Prometheus struct {
	*server
	gauges *gauges
}

// Option adds to Prometheus's config.
type Option func(*prometheusConfig)

type prometheusConfig struct {
	Global    map[string]string `json:"global"`
	RuleFiles []string          `json:"rule_files"`
	Jobs      []job             `json:"scrape_configs"`
}

type job struct {
	Name    string    `json:"job_name"`
	Targets []targets `json:"static_configs"`
}

type targets struct {
	Addresses []string `json:"targets"`
}

// Scrape has it scrape /metrics at each host:port, as the named job.
func Scrape(name string, addresses ...string) Option {
	return func(c *prometheusConfig) { c.Jobs = append(c.Jobs, job{name, []targets{{addresses}}}) }
}

// Rules has it evaluate rule files.
func Rules(files ...string) Option {
	return func(c *prometheusConfig) { c.RuleFiles = append(c.RuleFiles, files...) }
}

// StartPrometheus returns once it is ready. Its first scrape comes about five seconds later.
func StartPrometheus(t testing.TB, options ...Option) *Prometheus {
	t.Helper()
	p := &Prometheus{gauges: &gauges{values: map[string]float64{}}}
	exporter := httptest.NewServer(p.gauges)
	t.Cleanup(exporter.Close)

	config := prometheusConfig{Global: map[string]string{"scrape_interval": "250ms", "evaluation_interval": "250ms"}}
	for _, option := range append(options, Scrape("gauges", exporter.Listener.Addr().String())) {
		option(&config)
	}
	for i, file := range config.RuleFiles { // Prometheus would look beside its config, and pass over what is not there
		var err error
		config.RuleFiles[i], err = filepath.Abs(file)
		require.NoError(t, err)
		require.FileExists(t, file)
	}
	p.server = startServer(t, "prometheus", config, "--storage.tsdb.path")
	return p
}

// Set sets a gauge, such as `lag` or `lag{node="a"}`, and returns once Prometheus has scraped it.
func (p *Prometheus) Set(series string, value float64) {
	p.t.Helper()
	p.Await(fmt.Sprintf("gauges_revision >= %d", p.gauges.set(series, value)))
}

// Await returns once a query has a result.
func (p *Prometheus) Await(promQL string) {
	p.t.Helper()
	p.await(promQL, func() bool { return len(p.Query(promQL)) > 0 })
}

// Query returns the result of a query for an instant vector.
func (p *Prometheus) Query(promQL string) model.Vector {
	p.t.Helper()
	var answer struct {
		Data struct {
			Result model.Vector `json:"result"`
		} `json:"data"`
	}
	require.NoError(p.t, p.call(http.MethodGet, "/api/v1/query?query="+url.QueryEscape(promQL), nil, &answer))
	return answer.Data.Result
}

// gauges is an exporter. Its revision shows which of a test's changes a scrape has seen.
type gauges struct {
	sync.Mutex
	values   map[string]float64
	revision int
}

func (g *gauges) set(series string, value float64) (revision int) {
	g.Lock()
	defer g.Unlock()
	g.values[series] = value
	g.revision++
	return g.revision
}

func (g *gauges) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	g.Lock()
	defer g.Unlock()
	w.Header().Set("Content-Type", "text/plain; version=0.0.4")
	for _, series := range slices.Sorted(maps.Keys(g.values)) {
		fmt.Fprintln(w, series, g.values[series])
	}
	fmt.Fprintln(w, "gauges_revision", g.revision)
}
