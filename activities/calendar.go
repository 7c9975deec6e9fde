package activities

import (
	"context"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

// NextOpening says when work may start, from the given time on. It is an activity because the config and the rules
// of time zones change, and a replay must not see that. It only reads the config.
func (a *Activities) NextOpening(_ context.Context, run upgrade.Run, from time.Time) (upgrade.Opening, error) {
	switch cluster := a.Clusters[run.Cluster]; {
	case cluster == nil:
		return upgrade.Opening{}, unknownCluster(run.Cluster, a.names())
	case cluster.Calendar == nil:
		return upgrade.Opening{From: from}, nil
	default:
		return cluster.Calendar.Next(from), nil
	}
}

// LiftTaints lets pods onto the outdated workers again. A repeat finds none tainted.
func (a *Activities) LiftTaints(ctx context.Context, run upgrade.Run) error {
	return a.locked(ctx, run, func(s session) error {
		if run.CloudOnly {
			return nil
		}
		return s.held.LiftSoftTaints(ctx)
	})
}
