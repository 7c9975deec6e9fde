// Package adopt moves a cluster's AWS resources to a new name and owner, as when leaving kube-up for kops.
package adopt

import (
	"context"
	"regexp"

	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

// Config is the adopt block of a cluster's aws block.
type Config struct {
	// Store is a folder, or s3://bucket/prefix.
	Store string `yaml:"store"`
}

// The steps, in their order.
const (
	StepRecord        = "write-record"
	StepScaleGroups   = "scale-groups"
	StepStopMasters   = "stop-masters"
	StepDetachVolumes = "detach-volumes"
	StepMoveTags      = "move-tags"
	StepRenameVolumes = "rename-volumes"
)

// Adopter adopts one cluster. It keeps nothing between calls: all that it knows is in the record and in AWS.
type Adopter struct {
	store   store
	clients *aws.Clients
	cluster string
}

var _ provider.Adopter = (*Adopter)(nil)

// New checks the config. A relative folder starts at dir. It calls nothing.
func New(config Config, dir string, clients *aws.Clients, clusterName string) (*Adopter, error) {
	store, err := openStore(config.Store, dir, clients)
	if err != nil {
		return nil, err
	}
	return &Adopter{store: store, clients: clients, cluster: clusterName}, nil
}

// Plan implements provider.Adopter.
func (a *Adopter) Plan(ctx context.Context, as string, version upgrade.Version) (upgrade.AdoptionPlan, error) {
	record, err := a.load(ctx, as)
	if err != nil {
		return upgrade.AdoptionPlan{}, err
	}
	plan := upgrade.AdoptionPlan{Cluster: a.cluster, As: as, Record: a.store.locate(recordPath(as)), Resuming: record != nil}
	if plan.Resuming {
		plan.Findings, err = a.recheck(ctx, record)
	} else {
		record, plan.Findings, err = a.survey(ctx, as, version)
	}
	if err != nil {
		return upgrade.AdoptionPlan{}, err
	}
	certificates, err := a.certificates(ctx)
	if err != nil {
		return upgrade.AdoptionPlan{}, err
	}
	if len(certificates) == 0 {
		plan.Findings = append(plan.Findings, a.noCertificates())
	}
	plan.Steps = describe(record, plan, len(certificates))
	return plan, nil
}

// Step implements provider.Adopter.
func (a *Adopter) Step(ctx context.Context, as string, version upgrade.Version, step string) (string, error) {
	record, err := a.load(ctx, as)
	if err != nil {
		return "", err
	}
	if step == StepRecord {
		if record == nil {
			if err := a.writeRecord(ctx, as, version); err != nil {
				return "", err
			}
		}
		return "", a.copyCertificates(ctx, as)
	}
	if record == nil {
		return "", upgrade.Failf(upgrade.UpdateFailed, "the record %s is missing, and nothing is changed without it", a.store.locate(recordPath(as)))
	}
	switch step {
	case StepScaleGroups:
		return a.scaleGroups(ctx, record)
	case StepStopMasters:
		return a.stopMasters(ctx, record)
	case StepDetachVolumes:
		return a.detachVolumes(ctx, record)
	case StepMoveTags:
		return a.moveTags(ctx, record)
	case StepRenameVolumes:
		return a.renameVolumes(ctx, record)
	}
	return "", upgrade.Failf(upgrade.BadRequest, "%q is not a step of an adoption", step)
}

// nameLimit is what a tag's key leaves for the name.
const nameLimit = 127 - len(aws.TagClusterPrefix)

// namePattern also keeps the name, which comes from the request, from leading out of the store.
var namePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`)

func (a *Adopter) validateName(as string) error {
	switch {
	case as == a.cluster:
		return upgrade.Failf(upgrade.BadRequest, "the cluster is already named %s", as)
	case len(as) > nameLimit:
		return upgrade.Failf(upgrade.BadRequest, "the new name is longer than the %d characters that fit in a tag", nameLimit)
	case !namePattern.MatchString(as):
		return upgrade.Failf(upgrade.BadRequest, "%q is not a cluster's name: write a DNS name in lower case, as in prod.example.com", as)
	}
	return nil
}
