// Package activities holds everything that a workflow does to the world. Each activity is thin: it
// heartbeats, calls into internal/, and classifies the error once. Each is safe to repeat, and its
// comment says why.
package activities

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"go.temporal.io/sdk/client"

	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/gate"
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
	Clusters map[string]*Cluster
	Notifier *notify.Notifier
	// Temporal is asked whether the holder of a lock is still running.
	Temporal client.Client

	// attempts counts those under way.
	attempts atomic.Int32
}

// Cluster is a cluster that the worker serves.
type Cluster struct {
	Source kube.Source
	Policy upgrade.Policy
	// AllowCloudOnly lets a request replace machines without the Kubernetes API.
	AllowCloudOnly bool
	// AllowUndrained lets a request update machines that have pods on them.
	AllowUndrained bool
	// Each provider is nil where none is configured. Machines updates the nodes that are in none of Groups's groups.
	Groups       provider.Replacing
	Tagger       provider.Tagger
	Adopter      provider.Adopter
	Machines     provider.InPlace
	ControlPlane provider.ControlPlane
	// Stages may be a provider.Delegated, or even a provider.Platform.
	Stages     provider.Staged
	Spares     provider.Reserver
	Releases   provider.Releases
	Downloader provider.Downloader
	Etcd       provider.Etcd
	// Checkers are those with pre-checks of their own, besides Groups and a platform.
	Checkers []provider.Checker

	// Calendar and Gates are nil where none is configured.
	Calendar *calendar.Calendar
	Gates    *customgate.Set
	Hooks    *hook.Set
	Monitor  *monitoring.Monitor

	cache     kube.Cache
	admission admission
	demands   gate.Demands
	mu        sync.Mutex
	survey    *survey.Survey
	surveyFor string
	// calls holds each machine's latest *providerCall, by the name of its node.
	calls sync.Map
}

// surveyOf returns the run's survey, forgetting any earlier run's.
func (c *Cluster) surveyOf(run upgrade.Run) *survey.Survey {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.surveyFor != run.ID {
		c.survey, c.surveyFor = c.newSurvey(), run.ID
	}
	return c.survey
}

func (c *Cluster) newSurvey() *survey.Survey {
	platform, _ := c.Stages.(provider.Delegated)
	return survey.New(c.Machines, c.Groups, platform)
}

// platform is nil unless one rolls the workers.
func (c *Cluster) platform() provider.Platform {
	platform, _ := c.Stages.(provider.Platform)
	return platform
}

func (a *Activities) names() []string { return slices.Sorted(maps.Keys(a.Clusters)) }
