// Package process runs the operator's own programs: the command provider's, hooks and gates.
package process

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/transport/secret"
	"github.com/refit-project/refit/internal/upgrade"
)

// stopTime is how long a command that has timed out gets between SIGTERM and SIGKILL.
const stopTime = 5 * time.Second

// Runner runs commands in Dir, where relative paths start. Each is an argument list, never a shell string.
type Runner struct {
	Dir     string
	Log     *zap.Logger
	Secrets secret.Keeper
	// passEnv names the worker's own secrets that the commands get all the same.
	passEnv []string
}

// LoggingTo is the runner with another log.
func (r Runner) LoggingTo(log *zap.Logger) Runner {
	r.Log = log
	return r
}

// Passing is the runner for commands that need some of the worker's own secrets.
func (r Runner) Passing(variables []string) Runner {
	r.passEnv = variables
	return r
}

// Check fails if the command could not be started.
func (r Runner) Check(argv []string) error {
	for _, name := range []string{argv[0], relayProgram} {
		program := name
		if strings.Contains(program, "/") && !filepath.IsAbs(program) {
			program = filepath.Join(r.Dir, program)
		}
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("finding the program %q: %w", name, errors.Unwrap(err))
		}
	}
	return nil
}

// Run runs one command to its end. Its whole output goes to the log, and its tail into the error, both masked.
func (r Runner) Run(ctx context.Context, argv []string, timeout time.Duration, job upgrade.Job) error {
	_, err := r.Ask(ctx, argv, timeout, job)
	return err
}

// Ask is Run, and also returns the tail.
func (r Runner) Ask(ctx context.Context, argv []string, timeout time.Duration, job upgrade.Job) (tail string, err error) {
	output, err := newOutput(r.Secrets.Masker())
	if err != nil {
		return "", err
	}
	defer output.close()

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = r.Dir
	cmd.Env = append(r.Secrets.Withhold(cmd.Environ(), r.passEnv), environment(job)...)
	cmd.Stdout, cmd.Stderr = output.pipe, output.pipe
	// A session of its own keeps the worker's Ctrl-C from it, and lets a timeout stop its children too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = stopTime

	name := filepath.Base(argv[0]) // the arguments may hold secrets
	log := r.Log.With(zap.String("command", name), zap.String("cluster", job.Cluster), zap.String("node", job.Node))
	err = output.logWhile(log, func() error {
		err := cmd.Run()
		if err == nil || ctx.Err() == nil {
			return err
		}
		if cmd.Process != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // fails when nothing is left, which is the aim
		}
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("timed out after %s", timeout)
		}
		return ctx.Err()
	})
	switch tail = output.tail(); {
	case err == nil:
		return tail, nil
	case tail == "":
		return tail, fmt.Errorf("%s: %w", name, err)
	}
	return tail, fmt.Errorf("%s: %w%s%s", name, err, upgrade.OutputMark, tail)
}

// environment passes the cluster's text as values, where no shell reads it.
func environment(job upgrade.Job) []string {
	version, _ := job.Version.MarshalText() // empty in a run with no target
	return []string{
		"REFIT_CLUSTER=" + job.Cluster,
		"REFIT_NODE=" + job.Node,
		"REFIT_NODE_IP=" + job.NodeIP,
		"REFIT_PROVIDER_ID=" + job.ProviderID,
		"REFIT_POOL=" + job.Pool,
		"REFIT_ROLE=" + string(job.Role),
		"REFIT_VERSION=" + string(version),
		"REFIT_UPGRADE_ID=" + job.UpgradeID,
		"REFIT_ATTEMPT=" + strconv.Itoa(job.Attempt),
	}
}
