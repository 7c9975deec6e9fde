package worker

import (
	"context"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/provider/kubeadm"
	"github.com/refit-project/refit/internal/upgrade"
)

func wireKubeadm(cluster *activities.Cluster, name string, config kubeadm.Config, dir string, log *zap.Logger) error {
	hosts, err := kubeadm.New(config, dir, liveCluster{cluster}, log.Named("kubeadm").With(zap.String("cluster", name)))
	if err != nil {
		return err
	}
	cluster.Machines, cluster.Stages, cluster.Checkers = hosts, hosts, append(cluster.Checkers, hosts)
	cluster.Releases, cluster.Downloader, cluster.Etcd = hosts, hosts, hosts
	return nil
}

// liveCluster is a kubeadm.Cluster.
type liveCluster struct{ config *activities.Cluster }

func (c liveCluster) Machines(ctx context.Context, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	cluster, err := c.config.Source.Connect()
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	return survey.New(nil, c.config.Groups, nil).Machines(ctx, cluster, run)
}

func (c liveCluster) OldestAPIServer(ctx context.Context) (upgrade.Version, error) {
	cluster, err := c.config.Source.Connect()
	if err != nil {
		return upgrade.Version{}, err
	}
	versions, err := cluster.APIServers(ctx)
	return upgrade.Inventory{APIServers: versions}.OldestAPIServer(), err
}
