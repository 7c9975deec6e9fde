package worker

import (
	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/provider/openshift"
)

// The activities find these at run time, and would do without one in silence.
var _ interface {
	provider.Platform
	provider.Suspender
	provider.Drainer
} = (*openshift.Provider)(nil)

func wireOpenShift(cluster *activities.Cluster, config openshift.Config) error {
	platform, err := openshift.New(config, cluster.Source)
	if err != nil {
		return err
	}
	cluster.Stages, cluster.Spares, cluster.Policy = platform, platform, openshift.Adapt(cluster.Policy)
	return nil
}
