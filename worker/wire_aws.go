package worker

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/host/config"
	"github.com/refit-project/refit/internal/provider/autoscaling"
	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/adopt"
	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/provider/eks"
)

func wireAWS(ctx context.Context, cluster *activities.Cluster, name string, cfg *config.Cluster, dir string, log *zap.Logger) error {
	account := cmp.Or(cfg.AWS, &config.AWS{})
	clients, err := aws.Load(ctx, account.Config, log.Named("aws"))
	if err != nil {
		return err
	}
	name = cmp.Or(account.ClusterName, name)
	if cfg.Provider.AutoScaling != nil {
		if cluster.Groups, err = autoscaling.New(*cfg.Provider.AutoScaling, clients, name); err != nil {
			return fmt.Errorf("provider.autoScaling: %w", err)
		}
	}
	if cfg.Provider.EKS != nil {
		if cluster.Stages, err = eks.New(*cfg.Provider.EKS, clients, name, cluster.Source); err != nil {
			return fmt.Errorf("provider.eks: %w", err)
		}
	}
	if len(account.Tags) > 0 {
		if cluster.Tagger, err = tags.New(account.Tags, clients, name); err != nil {
			return fmt.Errorf("aws.tags: %w", err)
		}
	}
	if account.Adopt != nil {
		if cluster.Adopter, err = adopt.New(*account.Adopt, dir, clients, name); err != nil {
			return fmt.Errorf("aws.adopt: %w", err)
		}
	}
	return nil
}
