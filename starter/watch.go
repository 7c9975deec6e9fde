package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/refit-project/refit/internal/remote"
	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

// A worker that is slow to answer is busy, and is asked less often.
const (
	pollInterval        = 400 * time.Millisecond
	longestPollInterval = 3 * time.Second
)

// startingPhases are those in which a run may yet be refused.
var startingPhases = []upgrade.Phase{upgrade.PhaseScheduled, upgrade.PhaseLock, upgrade.PhasePrecheck}

func (a *app) watch() *cobra.Command {
	return &cobra.Command{
		Use:     "watch [CLUSTER]",
		Short:   "Follow an upgrade, and exit with its outcome",
		Example: "  refit watch prod",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.connected(ctx, func(client *remote.Client) error {
				u, _, err := latest(ctx, client, clusterArg(args))
				if err != nil {
					return err
				}
				return a.follow(ctx, u, false)
			})
		},
	}
}

// follow shows an upgrade's progress until it ends or, with detach, until it has passed its pre-checks or come to rest.
// It waits out any outage.
func (a *app) follow(ctx context.Context, u *remote.Upgrade, detach bool) error {
	progress := terminal.NewProgress(a.stderr)
	sayHowToReturn := func() {
		terminal.Printf(a.stderr, "The upgrade goes on. `refit watch %[1]s` follows it, and `refit cancel %[1]s` stops it.", u.Cluster)
	}
	for lost := false; ; {
		asked := time.Now()
		status, err := u.Status(ctx)
		switch {
		case ctx.Err() != nil:
			sayHowToReturn()
			return exitInterrupted
		case err != nil && !lost:
			progress.Line(time.Now(), "lost touch, and will keep trying: %s", err)
		case err == nil && lost:
			progress.Line(time.Now(), "back in touch")
		}
		if lost = err != nil; !lost {
			progress.Update(status, time.Now())
			if status.Phase == upgrade.PhaseFinished {
				if err := a.showStatus(status); err != nil {
					return err
				}
				return exitFor(status.Outcome)
			}
			if detach && status.Outcome == "" && (status.Held || status.Paused || !slices.Contains(startingPhases, status.Phase)) {
				defer sayHowToReturn()
				return a.showStatus(status)
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pollInterval+4*time.Since(asked), longestPollInterval)):
		}
	}
}
