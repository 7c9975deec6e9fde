package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/refit-project/refit/internal/upgrade"
)

// trace is what the workflow has to say for itself.
type trace struct {
	step   string
	wait   string
	result upgrade.NodeResult
}

// begin enters a step, and returns what notes the time that it took.
func (t *trace) begin(ctx workflow.Context, step string) (end func()) {
	t.step = step
	began := workflow.Now(ctx)
	return func() { t.result.Steps.Add(step, workflow.Now(ctx).Sub(began)) }
}

// do runs one of the node's activities, each of which takes the job first.
func (n *nodeUpgrade) do(ctx workflow.Context, step string, result, activity any, args ...any) error {
	defer n.begin(ctx, step)()
	return workflow.ExecuteActivity(patient(ctx), activity, append([]any{n.job}, args...)...).Get(ctx, result)
}

func (n *nodeUpgrade) sleep(ctx workflow.Context, step, name string, duration upgrade.Duration) error {
	if duration == 0 {
		return nil
	}
	defer n.begin(ctx, step)()
	n.wait = fmt.Sprintf("%s of %s", name, duration)
	defer func() { n.wait = "" }()
	return workflow.NewTimerWithOptions(ctx, duration.Std(), workflow.TimerOptions{Summary: "wait for " + n.wait}).Get(ctx, nil)
}

func (n *nodeUpgrade) note(format string, args ...any) {
	n.result.Notes = append(n.result.Notes, fmt.Sprintf(format, args...))
}

func (n *nodeUpgrade) status() (upgrade.NodeStatus, error) {
	node := n.job.Node
	return upgrade.NodeStatus{Name: node.Name, Pool: node.Pool, Role: node.Role, Step: n.step, Wait: upgrade.Wait{WaitingFor: n.wait}}, nil
}
