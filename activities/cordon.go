package activities

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// inTime is asked before a node's first change, which may come long after its start if no worker was there.
func inTime(job upgrade.NodeJob) error {
	if tooLate(job.StartBy) {
		return errWindowClosed
	}
	return nil
}

// Cordoned is what a node was like when it was cordoned.
type Cordoned struct {
	Before    kube.Before     `json:"before"`
	Residents drain.Residents `json:"residents"`
	Warnings  []string        `json:"warnings,omitempty"`
	// Empty means that it had no pod for a drain to evict.
	Empty bool `json:"empty,omitempty"`
}

// Cordon waits for the add-ons' rollouts, checks with a live read that the node should still go, and cordons it.
// A repeat finds the cordon marked as refit's, and no pod evicted yet.
func (a *Activities) Cordon(ctx context.Context, job upgrade.NodeJob) (cordoned Cordoned, err error) {
	err = a.locked(ctx, job.Run, func(s session) (err error) {
		if cordoned.Warnings, err = s.awaitAddOns(ctx, job.Run, job.Node.Name); err != nil {
			return err
		}
		if err := s.awaitDebts(ctx, job); err != nil {
			return err
		}
		if err := s.stillDue(ctx, job); err != nil {
			return err
		}
		return s.cordon(ctx, job.Node.Name, &cordoned, func() error { return s.config.admission.admit(ctx, s, job) })
	})
	return cordoned, err
}

// cordon notes what is on the node first, so that as little time as can be comes between its admission and its cordon.
func (s session) cordon(ctx context.Context, name string, cordoned *Cordoned, admit func() error) error {
	pods, err := s.view.RecentPodsOn(ctx, name)
	if err != nil {
		return err
	}
	if cordoned.Residents, err = drain.ResidentsOf(ctx, s.cluster, pods); err != nil {
		return err
	}
	cordoned.Empty = !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return kube.Movable(&pod) })
	if err := admit(); err != nil {
		return err
	}
	cordoned.Before, err = s.locked.Cordon(ctx, name, pods, cordoned.Residents.Volumes)
	return err
}

// awaitDebts keeps a rerun from moving more pods while those that an earlier run moved are not back. A broken node's turn
// may be their repair.
func (s session) awaitDebts(ctx context.Context, job upgrade.NodeJob) error {
	if job.Node.Broken || !job.Run.Policy.FailOnValidateError {
		return nil
	}
	err := s.named("debts").Until(ctx, job.Run.Policy.ValidationTimeout, func(ctx context.Context, waited time.Duration) (string, error) {
		return gate.Workloads(ctx, s.locked, job.Node.Name, s.locked.Baseline.Debts, waited)
	})
	if upgrade.CauseOf(err) == upgrade.TimedOut {
		return upgrade.Failf(upgrade.Unrecovered, "an earlier run displaced pods that are not back, and refit %s; repair them, or waive %s", err, upgrade.CheckUnrecovered)
	}
	return err
}

// recordDebts comes before a node in flight loses the mark that names what it displaced.
func (s session) recordDebts(ctx context.Context, name string) error {
	node, err := s.view.LiveNode(ctx, name)
	if err != nil || len(kube.BeforeOf(node).Displaced) == 0 {
		return err
	}
	return s.locked.RecordDebts(ctx, kube.BeforeOf(node).Displaced)
}

// stillDue comes before a node's first change, because it was picked from a cache, and a while ago.
func (s session) stillDue(ctx context.Context, job upgrade.NodeJob) error {
	node, err := s.view.LiveNode(ctx, job.Node.Name)
	if err != nil {
		return err
	}
	return cmp.Or(inTime(job), stillWanted(ctx, s, job, node))
}

func stillWanted(ctx context.Context, s session, job upgrade.NodeJob, node *corev1.Node) (err error) {
	run, m := job.Run, kube.MachineOf(job.Run, node, nil)
	if m.ID = job.Node.ID; m.ID != "" {
		if owner, found := s.config.Providers.Owner(job.Node.Owner, provider.Provider.Replaces); !found || owner.Replace.InstanceID(node.Spec.ProviderID) != m.ID {
			return upgrade.Failf(upgrade.NodeGone, "node %s is now another machine's", node.Name)
		}
		m.NeedsWork, run.Filter = true, upgrade.Filter{Nodes: run.Filter.Nodes} // its pool and role are its group's
		m.Done = false                                                          // a successor may go too, to even out its zones
	}
	if !schedule.Outdated(run, m) {
		if m.NeedsWork, err = s.config.surveyOf(run).Due(ctx, run, node); err != nil {
			return err
		}
	}
	if pending, _ := schedule.Triage(run, upgrade.Inventory{Machines: []upgrade.Machine{m}}, schedule.State{}); len(pending) == 0 {
		return upgrade.Failf(upgrade.Overtaken, "it changed before its turn came, and is no longer due")
	}
	return nil
}

// Uncordon puts an updated node back in service. A repeat finds no mark of a cordon.
func (a *Activities) Uncordon(ctx context.Context, job upgrade.NodeJob) error {
	return a.locked(ctx, job.Run, func(s session) error { return s.locked.Uncordon(ctx, job.Node.Name) })
}

// Finish marks the node as done in this run, if it passed every gate. A repeat changes nothing.
func (a *Activities) Finish(ctx context.Context, job upgrade.NodeJob, passed bool) error {
	return a.locked(ctx, job.Run, func(s session) error {
		if !passed {
			if err := s.recordDebts(ctx, job.Node.Name); err != nil {
				return err
			}
		}
		return s.locked.Finish(ctx, job.Node.Name, passed)
	})
}

// GiveBack returns a node whose machine was not touched, and its pods that were being handed off. A repeat
// finds no marks.
func (a *Activities) GiveBack(ctx context.Context, job upgrade.NodeJob, deferred bool) error {
	return a.onKubernetes(ctx, job.Run, func(s session) error {
		if _, err := s.locked.UndoHandoffs(ctx, job.Node.Name); err != nil {
			return err
		}
		if err := s.recordDebts(ctx, job.Node.Name); err != nil {
			return err
		}
		return s.locked.GiveBack(ctx, job.Node.Name, deferred)
	})
}

// Breakage is why a node is broken.
type Breakage struct {
	Before kube.Before `json:"before"`
	Reason string      `json:"reason"`
	// AtFault means that the node itself is unfit, and not only the cluster around it.
	AtFault bool `json:"atFault"`
}

// MarkBroken leaves the reason on the node, for people and for the next run. A repeat changes nothing.
func (a *Activities) MarkBroken(ctx context.Context, job upgrade.NodeJob, breakage Breakage) error {
	return a.locked(ctx, job.Run, func(s session) error {
		return s.locked.MarkBroken(ctx, job.Node.Name, breakage.Before, breakage.Reason, breakage.AtFault)
	})
}
