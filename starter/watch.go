package starter

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/refit-project/refit/internal/client"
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
		Long:    "On a terminal, watch shows a live view; NO_COLOR turns its colours off.\nElsewhere it writes one timestamped line for each event. Ctrl-C only detaches.",
		Example: "  refit watch prod",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			return a.connected(ctx, func(temporal *client.Client) error {
				u, _, err := latest(ctx, temporal, clusterArg(args))
				if err != nil {
					return err
				}
				return a.follow(ctx, u, false)
			})
		},
	}
}

// follow shows an upgrade's progress until it ends or, with detach, until it has passed its pre-checks or come to rest.
func (a *app) follow(ctx context.Context, u *client.Upgrade, detach bool) error {
	status, err := showProgress(ctx, u, terminal.NewDisplay(a.stderr), func(status upgrade.Status) bool {
		return status.Phase == upgrade.PhaseFinished ||
			detach && status.Outcome == "" && (status.Held || status.Paused || !slices.Contains(startingPhases, status.Phase))
	})
	if errors.Is(err, client.ErrVanished) {
		return err
	}
	if err == nil {
		err = a.showStatus(status)
	}
	if status.Phase != upgrade.PhaseFinished {
		terminal.Printf(a.stderr, "The upgrade goes on. `refit watch %[1]s` follows it, and `refit cancel %[1]s` stops it.", u.Cluster)
	} else if err == nil {
		return exitFor(status.Outcome)
	}
	return err
}

// showProgress waits out any outage, and returns the first status that is enough.
func showProgress(ctx context.Context, u *client.Upgrade, progress terminal.Display, enough func(upgrade.Status) bool) (upgrade.Status, error) {
	defer progress.Close()
	for lost := false; ; {
		asked := time.Now()
		status, err := u.Status(ctx)
		switch {
		case ctx.Err() != nil:
			return upgrade.Status{}, exitInterrupted
		case errors.Is(err, client.ErrVanished):
			return status, err
		case err != nil && !lost:
			progress.Line(time.Now(), "lost touch, and will keep trying: %s", err)
		case err == nil && lost:
			progress.Line(time.Now(), "back in touch")
		}
		if lost = err != nil; !lost {
			if progress.Update(status, time.Now()); enough(status) {
				return status, nil
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(pollInterval+4*time.Since(asked), longestPollInterval)):
		}
	}
}
