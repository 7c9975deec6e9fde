package precheck

import (
	"context"

	"github.com/refit-project/refit/internal/kube"
)

// Lacking is for a provider with permissions of its own. It returns words that complete "the worker is not allowed to ...".
func Lacking(ctx context.Context, cluster *kube.Cluster, permissions []kube.Permission) ([]string, error) {
	missing, err := denied(ctx, cluster, rightsOf(permissions))
	var names []string
	for _, r := range missing {
		names = append(names, r.String())
	}
	return names, err
}
