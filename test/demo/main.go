// Command demo upgrades a sandbox cluster with the built programs, which it expects beside itself.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/refit-project/refit/test/sandbox"
)

const maxUnavailable = 4

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	bin := filepath.Dir(self)
	dir, err := os.MkdirTemp("", "refit-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	fmt.Printf(`Real: etcd, kube-apiserver, the controller manager, the scheduler, Temporal and refit.
Simulated: the kubelets and their machines. One API server stands for the three control-plane nodes,
and restarts as %s with the last of them. Everything is on loopback, and your kubeconfig is not read.

Starting a %s cluster...
`, sandbox.NewVersion, sandbox.OldVersion)
	cluster, err := sandbox.Start(ctx, sandbox.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := populate(ctx, cluster); err != nil {
		return err
	}
	worker, err := startWorker(ctx, bin, dir, cluster)
	if err != nil {
		return err
	}
	defer worker.Kill()

	refit := filepath.Join(bin, "refit")
	fmt.Printf(`
The Temporal UI: %s
From another terminal:
  export TEMPORAL_ADDRESS=%s
  bin/refit status    # or watch, pause, resume, cancel, list, report

$ refit upgrade demo --to 1.34.3 --max-unavailable %d --yes
`, worker.ui, worker.address, maxUnavailable)
	upgrade := exec.CommandContext(ctx, refit, "upgrade", "demo", "--to", "1.34.3", "--max-unavailable", fmt.Sprint(maxUnavailable), "--yes")
	upgrade.Env = []string{"HOME=" + dir, "TEMPORAL_ADDRESS=" + worker.address, "REFIT_BY=demo", "TERM=" + os.Getenv("TERM"), "NO_COLOR=" + os.Getenv("NO_COLOR")}
	upgrade.Stdout, upgrade.Stderr = os.Stdout, os.Stderr
	const exitCancelled = 4
	if err := upgrade.Run(); err != nil && upgrade.ProcessState.ExitCode() != exitCancelled {
		return fmt.Errorf("the upgrade did not finish: %w", err)
	}

	if !verdict(ctx, cluster, upgrade.ProcessState.Success()) {
		return errors.New("the observer is not satisfied")
	}
	if term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
		fmt.Printf("\nThe history is at %s until Ctrl-C.\n", worker.ui)
		<-ctx.Done()
	}
	return nil
}
