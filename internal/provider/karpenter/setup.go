// Package karpenter replaces the nodes of Karpenter's NodePools at refit's pace. It holds Karpenter's own disruption, asks
// it for each successor with a NodeClaim, and has it remove each drained machine by deleting that one's.
package karpenter

import (
	"errors"
	"sync"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/provider/setup"
	"github.com/refit-project/refit/internal/upgrade"
)

// Config is the block provider.karpenter. It takes every NodePool but those of EKS Auto Mode.
type Config struct{}

// Provider keeps nothing: all that it must remember is marked on the NodePools and their NodeClaims.
type Provider struct {
	source kube.Source
	// asking keeps two successors from taking the same room, since Karpenter holds only its own NodeClaims to a pool's limits.
	asking sync.Mutex
}

// Kind implements setup.Block.
func (Config) Kind() setup.Kind { return setup.Kind{Replaces: true} }

// Open implements setup.Block.
func (Config) Open(cluster setup.Cluster) (provider.Provider, error) {
	if cluster.AllowCloudOnly {
		return provider.Provider{}, errors.New("allowCloudOnly cannot be honoured: Karpenter needs the cluster's API server to replace a machine")
	}
	p := &Provider{source: cluster.Source}
	return provider.Provider{
		Versions: provider.Versions{PicksPatch: true}, Check: p.Check, Hold: p.Hold, Replace: p, Launches: p.Launches,
	}, nil
}

// selects reports whether the run takes the pool's nodes.
func selects(run upgrade.Run, pool *nodePool) bool {
	filter := run.Whole().Filter
	return filter.SelectsGroup(upgrade.Group{Name: pool.Name, Role: upgrade.Worker}) ||
		pool.claim(func(c *nodeClaim) bool { return filter.Names(c.Status.NodeName) || filter.Names(c.id()) }) != nil
}
