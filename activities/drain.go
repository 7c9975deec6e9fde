package activities

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/kube/feed"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/upgrade"
)

// AwaitPods waits for the pods that are left to finish by themselves. It only reads.
func (a *Activities) AwaitPods(ctx context.Context, job upgrade.NodeJob, cordoned Cordoned) error {
	return a.locked(ctx, job.Run, func(s session) error {
		d, err := newDrain(s, job, cordoned)
		if err != nil {
			return err
		}
		return s.awaitUnfinished(ctx, job, d)
	})
}

func (s session) awaitUnfinished(ctx context.Context, job upgrade.NodeJob, d *drain.Drain) error {
	err := s.untilChanged(ctx, []feed.Topic{kube.OnNode(job.Node.Name)}, job.Run.Policy.Drain.WaitFor.Timeout, d.Unfinished)
	if upgrade.CauseOf(err) == upgrade.TimedOut && !job.Run.Policy.FailOnDrainError {
		return nil // the drain evicts the other pods, and then names these
	}
	return err
}

// Drain evicts the node's pods, and waits for them and their volumes to go. It returns what an operator should
// know of. A repeat lists the pods afresh, and has only the rest of the timeout.
func (a *Activities) Drain(ctx context.Context, job upgrade.NodeJob, cordoned Cordoned) (notes []string, err error) {
	err = a.locked(ctx, job.Run, func(s session) error {
		d, err := newDrain(s, job, cordoned)
		if err != nil {
			return err
		}
		if len(job.Run.Policy.Drain.WaitFor.Selectors) == 0 { // or AwaitPods has had the time for it
			if err := s.named("finish").awaitUnfinished(ctx, job, d); err != nil {
				return err
			}
		}
		if err := s.awaitControllers(ctx, job, cordoned); err != nil {
			return err
		}
		topics, err := s.view.DrainTopics(ctx, job.Node.Name)
		if err != nil {
			return err
		}
		err = s.named("drain").untilChanged(ctx, topics, d.Timeout(), d.Pass)
		notes = d.Notes
		for _, note := range notes {
			activity.GetLogger(ctx).Warn(note, "node", job.Node.Name)
		}
		if err != nil && len(notes) > 0 {
			return fmt.Errorf("%w (before that, it %s)", err, upgrade.Clauses(notes))
		}
		return err
	})
	return notes, err
}

func (s session) awaitControllers(ctx context.Context, job upgrade.NodeJob, cordoned Cordoned) error {
	if len(cordoned.Before.Displaced) == 0 {
		return nil
	}
	return s.named("controllers").untilChanged(ctx, []feed.Topic{kube.OnNode(job.Node.Name)}, job.Run.Policy.Drain.Timeout, func(ctx context.Context, _ time.Duration) (string, error) {
		return gate.Controllers(ctx, s.view, job.Node.Name)
	})
}

func newDrain(s session, job upgrade.NodeJob, cordoned Cordoned) (*drain.Drain, error) {
	policy := job.Run.Policy.Drain
	policy.Escalate = s.config.Policy.Drain.Escalate // never from a workflow's input
	rules, err := drain.NewRules(policy)
	d := drain.New(s.locked, rules, job.Node.Name, cordoned.Before, cordoned.Residents)
	d.MayBeDead = job.Node.ID != "" || job.Node.Broken || job.Run.Filter.Names(job.Node.Name)
	d.LastChance, d.OnlyLooks = job.Node.Deferred, s.onWait != nil
	return d, err
}
