package starter

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/refit-project/refit/internal/client"
	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

func (a *app) upgrade() *cobra.Command {
	var (
		flags       requestFlags
		origin      originFlags
		yes, detach bool
	)
	cmd := &cobra.Command{
		Use:   "upgrade [CLUSTER] --to VERSION --yes",
		Short: "Start an upgrade and follow it",
		Long:  "Upgrade starts an upgrade, follows it, and exits with its outcome. Without --yes it is plan.\nCtrl-C only detaches: the upgrade goes on in the worker.",
		Example: `  refit upgrade prod --to 1.34.3 --yes --reason "CHG-1187"
  refit upgrade prod --to 1.34.3 --yes --pool batch --max-unavailable 5 --detach
  refit upgrade prod --to 1.34.3 --yes --at 22:00 --start-deadline 2h --detach`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := flags.build(args)
			if err != nil {
				return err
			}
			if request.Origin, err = origin.build(); err != nil {
				return err
			}
			if yes {
				return a.connected(cmd.Context(), func(temporal *client.Client) error { return a.start(cmd.Context(), temporal, request, detach) })
			}
			if err := a.showPlan(cmd.Context(), request); err != nil {
				return err
			}
			terminal.Printf(a.stderr, "Nothing was changed. Add --yes to start.")
			return nil
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "start the upgrade")
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the pre-checks have passed, or the run is scheduled")
	origin.register(cmd.Flags())
	flags.register(cmd.Flags())
	return cmd
}

// start plans first, so that a mistyped or blocked request does not take the place of the last real result.
func (a *app) start(ctx context.Context, temporal *client.Client, request upgrade.Request, detach bool) (err error) {
	if request.Cluster, err = temporal.Cluster(ctx, request.Cluster); err != nil {
		return err
	}
	if err := temporal.CheckIdle(ctx, request.Cluster); upgrade.CauseOf(err) == upgrade.Locked {
		return a.refuse(upgrade.Status{Cluster: request.Cluster, Version: request.Version, Reason: err.Error()}, func(io.Writer) { terminal.Error(a.stderr, err) })
	} else if err != nil {
		return err
	}
	plan, err := temporal.Plan(ctx, request)
	if err != nil {
		return err
	}
	if plan = plan.ToStart(); plan.Blocked() && plan.StartDeadline == 0 {
		return a.refuse(upgrade.Status{Cluster: plan.Cluster, Version: plan.To, Findings: plan.Findings}, func(w io.Writer) { terminal.Plan(w, plan) })
	}
	terminal.Plan(a.stderr, plan)
	if request.Version.AnyPatch {
		request.Version = plan.To // the very patch that was shown
	}

	// Once the request may have reached Temporal, a Ctrl-C has to be answered with where the upgrade is.
	u, err := temporal.Start(context.WithoutCancel(ctx), request)
	if err != nil {
		return err
	}
	return a.follow(ctx, u, detach)
}

// refuse says why nothing was started: as text, or as JSON in the status that a run would have ended with.
func (a *app) refuse(status upgrade.Status, text func(io.Writer)) error {
	status.Reason, status.Next = cmp.Or(status.Reason, upgrade.Blockers(status.Findings)), "Nothing was changed."
	status.StartedAt, status.Phase, status.Outcome = time.Now(), upgrade.PhaseFinished, upgrade.Refused
	if err := show(a, status, text); err != nil {
		return err
	}
	return exitRefused
}
