package worker

import (
	"errors"

	"go.uber.org/zap"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/provider/clusterapi"
)

func wireClusterAPI(cluster *activities.Cluster, name string, cfg clusterapi.Config, dir string, _ *zap.Logger) error {
	if cluster.AllowCloudOnly {
		return errors.New("allowCloudOnly cannot be honoured: Cluster API needs the cluster's API server to replace a Machine")
	}
	platform, err := clusterapi.New(cfg, dir, name, cluster.Source)
	if err != nil {
		return err
	}
	cluster.Groups, cluster.Stages, cluster.Spares = platform, platform, platform
	return nil
}
