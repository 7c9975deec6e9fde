package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// adopting runs work only where the config allows adoption. It takes no lock, because the cluster that would hold
// the lock is about to be stopped.
func (a *Activities) adopting(ctx context.Context, name string, work func(upgrade.Run, session) error) error {
	run, err := a.bind(name, false)
	if err == nil && a.Clusters[run.Cluster].Adopter == nil {
		err = fmt.Errorf("adopting %s needs aws.adopt.store in the worker's config", run.Cluster)
	}
	if err != nil {
		return badRequest(ctx, err)
	}
	return a.attempt(ctx, func(try *attempt) error { return work(run, session{attempt: try, config: a.Clusters[run.Cluster]}) })
}

// InspectAdoption says what an adoption would do. It only reads.
func (a *Activities) InspectAdoption(ctx context.Context, request upgrade.AdoptRequest) (plan upgrade.AdoptionPlan, err error) {
	err = a.adopting(ctx, request.Cluster, func(run upgrade.Run, s session) error {
		version, findings, err := a.glanceAt(ctx, s.config)
		if err != nil {
			return err
		}
		plan, err = s.config.Adopter.Plan(ctx, request.As, version)
		plan.Cluster, plan.Version, plan.Findings = run.Cluster, version, append(findings, plan.Findings...)
		return err
	})
	return plan, err
}

// glanceAt learns a cluster's version, and whether an upgrade under another name holds it. A cluster that is
// down, as it is for an adoption's second run, has neither to tell.
func (a *Activities) glanceAt(ctx context.Context, config *Cluster) (upgrade.Version, []upgrade.Finding, error) {
	cluster, err := config.Source.Connect()
	if errors.Is(err, kube.ErrNoKubeconfig) {
		return upgrade.Version{}, []upgrade.Finding{}, nil
	}
	if err != nil {
		return upgrade.Version{}, nil, err
	}
	brief, cancel := context.WithTimeout(ctx, firstContactTimeout)
	defer cancel()
	version, _ := cluster.ServerVersion(brief)
	lock, _ := cluster.ReadLock(brief)
	if lock == nil {
		return version, []upgrade.Finding{}, nil
	}
	holder, err := a.holderOf(ctx, lock)
	if holder == holderClosed {
		return version, []upgrade.Finding{}, err
	}
	return version, []upgrade.Finding{lockFinding(lock, holder)}, err
}

// AdoptionStep takes one step of an adoption, for up to the ready timeout. The adopter makes it safe to repeat.
func (a *Activities) AdoptionStep(ctx context.Context, request upgrade.AdoptRequest, version upgrade.Version, step string) error {
	return a.adopting(ctx, request.Cluster, func(run upgrade.Run, s session) error {
		return s.Until(ctx, run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
			return s.config.Adopter.Step(ctx, request.As, version, step)
		})
	})
}
