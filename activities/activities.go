// Package activities holds everything that a workflow does to the world. Each activity is thin: it
// heartbeats, calls into internal/, and classifies the error once. Each is safe to repeat, and its
// comment says why.
package activities

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/client"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/ops/calendar"
	"github.com/refit-project/refit/internal/ops/customgate"
	"github.com/refit-project/refit/internal/ops/hook"
	"github.com/refit-project/refit/internal/ops/monitoring"
	"github.com/refit-project/refit/internal/ops/notify"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// Activities are the methods of this struct of dependencies.
type Activities struct {
	Served *Served
	// Renewer is set in a process that no worker outlives.
	Renewer *Renewer
	// Temporal is asked about other runs: a lock's holder, one that is carried over, and what a name has meant.
	Temporal client.Client

	// attempts counts those under way.
	attempts atomic.Int32
}

// Config is the worker's config, wired.
type Config struct {
	Clusters map[string]*Cluster
	Fleets   map[string]upgrade.Fleet
	Notifier *notify.Notifier
}

// Names lists the clusters.
func (c *Config) Names() []string { return slices.Sorted(maps.Keys(c.Clusters)) }

// Served holds the config that is in effect. An attempt keeps the one that it began with.
type Served struct{ current atomic.Pointer[Config] }

// Config is nil until the first Replace.
func (s *Served) Config() *Config { return s.current.Load() }

// Replace puts a config into effect. A cluster that stays keeps what is remembered of it.
func (s *Served) Replace(config *Config) {
	earlier := cmp.Or(s.Config(), &Config{})
	for name, cluster := range config.Clusters {
		cluster.memory = cmp.Or(earlier.Clusters[name], &Cluster{memory: &memory{admission: newAdmission()}}).memory
	}
	s.current.Store(config)
}

// Cluster is a cluster that the worker serves.
type Cluster struct {
	Source kube.Source
	Policy upgrade.Policy
	// AllowCloudOnly lets a request replace machines without the Kubernetes API.
	AllowCloudOnly bool
	// AllowUndrained lets a request update machines that have pods on them.
	AllowUndrained bool
	Providers      provider.List
	// Platforms are the keys under provider in its config.
	Platforms []string
	// FleetTargets are its own versions for those that a fleet asks for.
	FleetTargets map[upgrade.Version]upgrade.Version

	// Calendar and Gates are nil where none is configured.
	Calendar *calendar.Calendar
	Gates    *customgate.Set
	Hooks    *hook.Set
	Monitor  *monitoring.Monitor

	*memory
	mu        sync.Mutex
	survey    *survey.Survey
	surveyFor legKey
}

// memory is what the activities of one cluster share, whatever its config.
type memory struct {
	cache     kube.Cache
	admission admission
	recorded  recorded
}

// surveyOf returns the leg's survey, forgetting any earlier one.
func (c *Cluster) surveyOf(run upgrade.Run) *survey.Survey {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.surveyFor != legOf(run) {
		c.survey, c.surveyFor = survey.New(c.Providers), legOf(run)
	}
	return c.survey
}

// Machines takes a live look, and says only whose each machine is.
func (c *Cluster) Machines(ctx context.Context, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	cluster, err := c.Source.Connect()
	if err != nil {
		return upgrade.Inventory{}, nil, err
	}
	return survey.New(c.Providers).Machines(ctx, cluster, run)
}

// providersOf is empty for a cluster that the config lacks.
func (a *Activities) providersOf(run upgrade.Run) provider.List {
	return cmp.Or(a.cluster(run.Cluster), &Cluster{}).Providers
}

// cluster is nil if the config lacks it.
func (a *Activities) cluster(name string) *Cluster { return a.Served.Config().Clusters[name] }

func (a *Activities) names() []string { return a.Served.Config().Names() }
