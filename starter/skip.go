package starter

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/refit-project/refit/internal/client"
	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
)

func (a *app) skip() *cobra.Command {
	var flags originFlags
	cmd := &cobra.Command{
		Use:   "skip [CLUSTER] NODE",
		Short: "Go on without a node that has failed, is stuck in its drain, or is still to come",
		Long: `Skip leaves a node out of the running upgrade, which then ends as incomplete.
A broken node keeps its cordon, and so still counts against maxUnavailable.
With --fleet it leaves out the cluster that is named, and cancels any run that the fleet has given it.`,
		Example: `  refit skip prod worker-7 --reason "its disk is being replaced"
  refit skip --fleet all prod-eu-2`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			origin, err := flags.build()
			if err != nil {
				return err
			}
			cluster, node := clusterArg(args[:len(args)-1]), args[len(args)-1]
			if a.onFleet() {
				return a.skipCluster(cmd.Context(), args[0], origin)
			}
			return a.connected(cmd.Context(), cluster, func(ctx context.Context, temporal *client.Client) error {
				u, status, err := latest(ctx, temporal, cluster)
				if err == nil && status.Outcome == "" {
					err = checkNode(ctx, temporal, status, node)
				}
				if err == nil {
					err = temporal.Skip(ctx, u.Cluster, node, origin)
				}
				if err == nil {
					terminal.Success(a.stderr, "skipping %s", node)
					a.sayIfUnattended()
				}
				return err
			})
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

// checkNode catches a mistyped name, which a signal has no way to answer.
func checkNode(ctx context.Context, temporal *client.Client, status upgrade.Status, node string) error {
	if slices.ContainsFunc(status.InFlight, func(n upgrade.NodeStatus) bool { return n.Name == node && n.WorkflowID == "" }) {
		return upgrade.Failf(upgrade.BadRequest, "%s cannot be skipped, because its platform is rolling it", node)
	}
	if slices.ContainsFunc(status.Failed, func(n upgrade.NodeNote) bool { return n.Node == node }) ||
		slices.ContainsFunc(status.InFlight, func(n upgrade.NodeStatus) bool { return n.Name == node }) {
		return nil
	}
	if status.As != "" {
		return upgrade.Failf(upgrade.BadRequest, "an adoption has no nodes to skip")
	}
	version := status.Version
	if status.Kind != upgrade.KindUpgrade { // it has no one target, and any will do for the name
		version = status.From
	}
	_, err := temporal.Plan(ctx, upgrade.Request{Cluster: status.Cluster, Version: version, Filter: upgrade.Filter{Nodes: []string{node}}})
	return err
}
