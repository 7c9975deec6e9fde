package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// outbox sends notifications in order, beside the upgrade, so that a dead receiver neither fails nor slows it.
type outbox struct {
	queue []upgrade.Notification
}

func (o *outbox) open(ctx workflow.Context) {
	workflow.Go(uncancellable(ctx), func(ctx workflow.Context) {
		for workflow.Await(ctx, func() bool { return !o.empty() }) == nil {
			if err := workflow.ExecuteActivity(bestEffort(ctx), acts.Notify, o.queue[0]).Get(ctx, nil); err != nil {
				workflow.GetLogger(ctx).Warn("a notification was not delivered", "event", o.queue[0].Event, "error", describe(err))
			}
			o.queue = o.queue[1:]
		}
	})
}

func (o *outbox) add(note upgrade.Notification) { o.queue = append(o.queue, note) }

func (o *outbox) empty() bool { return len(o.queue) == 0 }

// notify records an event, and tells people of it.
func (u *clusterUpgrade) notify(ctx workflow.Context, event upgrade.Notice, message string) {
	u.event(ctx, "%s", message)
	u.outbox.add(u.notification(ctx, event, message))
}

func (u *clusterUpgrade) notification(ctx workflow.Context, event upgrade.Notice, message string) upgrade.Notification {
	execution := workflow.GetInfo(ctx).WorkflowExecution
	return upgrade.Notification{
		ID:         fmt.Sprintf("%s-%d-%s", u.Status.UpgradeID, u.lastEvent(), event),
		Event:      event,
		Cluster:    u.Status.Cluster,
		Version:    u.Status.Version,
		UpgradeID:  u.Status.UpgradeID,
		Time:       workflow.Now(ctx),
		Message:    upgrade.Clip(upgrade.WithoutOutput(message)),
		WorkflowID: execution.ID,
		RunID:      execution.RunID,
	}
}
