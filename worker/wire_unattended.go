package worker

import (
	"fmt"

	"go.uber.org/zap"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/host/config"
	"github.com/refit-project/refit/internal/ops/calendar"
	"github.com/refit-project/refit/internal/ops/customgate"
	"github.com/refit-project/refit/internal/ops/dependency"
	"github.com/refit-project/refit/internal/ops/hook"
	"github.com/refit-project/refit/internal/ops/monitoring"
	"github.com/refit-project/refit/internal/transport/process"
)

// wireUnattended adds what surrounds an upgrade, whatever its provider.
func wireUnattended(cluster *activities.Cluster, name string, cfg *config.Cluster, runner process.Runner) (err error) {
	dir := runner.Dir
	if cfg.Calendar != nil {
		if cluster.Calendar, err = calendar.New(*cfg.Calendar); err != nil {
			return fmt.Errorf("calendar: %w", err)
		}
	}
	if cluster.Monitor, err = monitoring.New(cfg.Monitoring, dir, name); err != nil {
		return fmt.Errorf("monitoring: %w", err)
	}
	dependencies, err := dependency.New(cfg.Dependencies, dir)
	if err != nil {
		return fmt.Errorf("dependencies: %w", err)
	}
	cluster.Checkers = append(cluster.Checkers, dependencies)
	if cluster.Hooks, err = hook.New(cfg.Hooks, runner.LoggingTo(runner.Log.Named("hook"))); err != nil {
		return fmt.Errorf("hooks: %w", err)
	}
	if len(cfg.Gates) > 0 {
		// A gate is asked every few seconds, and what it last wrote is in the status.
		if cluster.Gates, err = customgate.New(cfg.Gates, runner.LoggingTo(zap.NewNop()), cluster.Monitor); err != nil {
			return fmt.Errorf("gates: %w", err)
		}
	}
	return nil
}
