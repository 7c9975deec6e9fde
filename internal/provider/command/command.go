// Package command updates machines in place by running the operator's own programs.
package command

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"time"

	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/transport/process"
	"github.com/refit-project/refit/internal/upgrade"
)

const (
	defaultTimeout  = upgrade.Duration(30 * time.Minute)
	questionTimeout = time.Minute
)

// Config is the provider's block in the worker's config. Each command is an argument list, never a shell string.
type Config struct {
	// Run updates one drained machine.
	Run []string `yaml:"run"`
	// Timeout is 30 minutes if it is not given.
	Timeout *upgrade.Duration `yaml:"timeout"`
	Reboots bool              `yaml:"reboots"`
	// ControlPlane upgrades the control plane as a whole, before any node.
	ControlPlane []string `yaml:"controlPlane"`
	// ControlPlaneTimeout is Timeout if it is not given.
	ControlPlaneTimeout *upgrade.Duration `yaml:"controlPlaneTimeout"`
	// NeedsUpdate exits with 0 if a machine needs work although its kubelet is up to date, and with 1 if not.
	NeedsUpdate []string `yaml:"needsUpdate"`
}

// Provider runs the commands of a Config.
type Provider struct {
	config Config
	runner process.Runner
}

// New checks that each command can be run. Commands run in dir, and relative paths start there.
func New(config Config, dir string, log *zap.Logger) (*Provider, error) {
	if len(config.Run) == 0 {
		return nil, errors.New("run is missing: it is the command that updates one machine, as a list of arguments")
	}
	runner := process.Runner{Dir: dir, Log: log}
	for _, argv := range [][]string{config.Run, config.ControlPlane, config.NeedsUpdate} {
		if len(argv) == 0 {
			continue
		}
		if err := runner.Check(argv); err != nil {
			return nil, err
		}
	}
	config.Timeout = cmp.Or(config.Timeout, new(defaultTimeout))
	config.ControlPlaneTimeout = cmp.Or(config.ControlPlaneTimeout, config.Timeout)
	if *config.Timeout == 0 || *config.ControlPlaneTimeout == 0 {
		return nil, errors.New("timeout and controlPlaneTimeout must be more than 0: every command has a deadline")
	}
	return &Provider{config: config, runner: runner}, nil
}

// NeedsWork implements provider.InPlace.
func (p *Provider) NeedsWork(ctx context.Context, job upgrade.Job) (bool, error) {
	if len(p.config.NeedsUpdate) == 0 {
		return false, nil
	}
	err := p.runner.Run(ctx, p.config.NeedsUpdate, questionTimeout, job)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return false, nil
	}
	return err == nil, err
}

// Update implements provider.InPlace.
func (p *Provider) Update(ctx context.Context, job upgrade.Job) error {
	return p.runner.Run(context.WithoutCancel(ctx), p.config.Run, p.UpdateTimeout(), job)
}

// UpdateTimeout implements provider.InPlace.
func (p *Provider) UpdateTimeout() time.Duration { return p.config.Timeout.Std() }

// Reboots implements provider.InPlace.
func (p *Provider) Reboots() bool { return p.config.Reboots }

// Attaches implements provider.InPlace.
func (p *Provider) Attaches() bool { return false }

// ControlPlane returns nil unless a command for the control plane is configured.
func (p *Provider) ControlPlane() provider.ControlPlane {
	if len(p.config.ControlPlane) == 0 {
		return nil
	}
	return controlPlane{p}
}

type controlPlane struct{ *Provider }

func (p controlPlane) Upgrade(ctx context.Context, job upgrade.Job) error {
	return p.runner.Run(context.WithoutCancel(ctx), p.config.ControlPlane, p.UpgradeTimeout(), job)
}

func (p controlPlane) UpgradeTimeout() time.Duration { return p.config.ControlPlaneTimeout.Std() }
