// Package monitoring talks to a cluster's Alertmanager and Prometheus: alerts, silences and queries.
package monitoring

import (
	"fmt"
	"time"

	"github.com/refit-project/refit/internal/transport/endpoint"
)

// callTimeout bounds each request.
const callTimeout = 15 * time.Second

// Monitor is one cluster's monitoring. A part that is not configured is nil.
type Monitor struct {
	alertmanager *alertmanager
	prometheus   *prometheus
	health       *health
	silencer     *silencer
}

// New checks the config, and dials nothing. Dir is the config's folder. The zero Config turns everything off.
func New(config Config, dir, cluster string) (*Monitor, error) {
	var (
		m   Monitor
		err error
	)
	if config.Alertmanager != nil {
		m.alertmanager = &alertmanager{}
		if m.alertmanager.Endpoint, err = endpoint.New(*config.Alertmanager, dir, callTimeout); err != nil {
			return nil, fmt.Errorf("monitoring.alertmanager: %w", err)
		}
	}
	if config.Prometheus != nil {
		m.prometheus = &prometheus{}
		if m.prometheus.Endpoint, err = endpoint.New(*config.Prometheus, dir, callTimeout); err != nil {
			return nil, fmt.Errorf("monitoring.prometheus: %w", err)
		}
	}
	if config.Health != nil {
		if m.health, err = config.health(); err != nil {
			return nil, fmt.Errorf("monitoring.health: %w", err)
		}
	}
	if config.Silences != nil {
		if m.silencer, err = config.silencer(m.alertmanager, cluster); err != nil {
			return nil, fmt.Errorf("monitoring.silences: %w", err)
		}
	}
	return &m, nil
}

// notAnAnswer is the error for a 2xx that came from something else. It quotes nothing, as a login page may hold anything.
func notAnAnswer(server string) error {
	return fmt.Errorf("the answer is not from %s's API; the url may be wrong, or behind a login page", server)
}

// quoted makes one short line of a server's words.
func quoted(text string) string { return fmt.Sprintf("%.300q", text) }
