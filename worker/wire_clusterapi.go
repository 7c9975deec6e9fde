package main

import (
	"errors"

	"go.uber.org/zap"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/provider/clusterapi"
)

func wireClusterAPI(_ *activities.Cluster, _ string, _ clusterapi.Config, _ string, _ *zap.Logger) error {
	return errors.New("not available")
}
