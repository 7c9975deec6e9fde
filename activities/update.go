package activities

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// BeginUpdate marks the node as being updated, and returns its vitals from just before. A repeat takes them again.
func (a *Activities) BeginUpdate(ctx context.Context, job upgrade.NodeJob, before kube.Before) (began gate.Vitals, err error) {
	err = a.locked(ctx, job.Run, func(s session) error {
		if err := s.awaitQuorum(ctx, job); err != nil {
			return err
		}
		if err := s.recordWayBack(ctx, job.Run, job.Node.Name); err != nil {
			return err
		}
		if err := s.locked.BeginUpdate(ctx, job.Node.Name, before); err != nil {
			return err
		}
		began, err = gate.VitalsOf(ctx, s.cluster, job.Node.Name)
		return err
	})
	return began, err
}

// UpdateCall is one attempt at the update of a node that was cordoned.
type UpdateCall struct {
	Before  kube.Before
	Attempt int
}

// UpdateMachine has the provider update a drained machine. It is repeated only after an error that came
// before the provider was called.
func (a *Activities) UpdateMachine(ctx context.Context, job upgrade.NodeJob, call UpdateCall) error {
	if owner, found := a.providersOf(job.Run).Owner(job.Node.Owner, provider.Provider.Updates); found && owner.Update.Expect != nil {
		defer owner.Update.Expect(upgrade.Job{Cluster: job.Run.Cluster, Node: job.Node.Name, Turn: job.Turn()})()
	}
	return a.as(ctx, job.Run, job.Node.Owner, provider.Provider.Updates, func(s session) error {
		node, refused := s.lastLook(ctx, job, call.Before)
		if refused != nil {
			return refused
		}
		work := survey.JobFor(job.Run, node)
		work.Attempt, work.Turn = call.Attempt, job.Turn()
		work.Confirm = func() error {
			_, refused = s.lastLook(ctx, job, call.Before)
			return refused
		}
		err := s.call(ctx, s.owner.Update.Run, work, "the machine's update to finish")
		return cmp.Or(refused, err)
	})
}

// lastLook reads live that a machine may still be updated. This may come long after BeginUpdate.
func (s session) lastLook(ctx context.Context, job upgrade.NodeJob, before kube.Before) (*corev1.Node, error) {
	if err := s.stillHeld(ctx); err != nil {
		return nil, err
	}
	node, err := s.cluster.Node(ctx, job.Node.Name)
	if err != nil {
		return nil, err
	}
	if err := kube.StillCordoned(node, before); err != nil {
		return nil, err
	}
	if policy := job.Run.Policy; !policy.Drain.CordonOnly && policy.FailOnDrainError {
		if err := drain.StillEmpty(ctx, s.view, node.Name); err != nil {
			return nil, err
		}
	}
	if job.Node.Role == upgrade.ControlPlane {
		if waitingFor, err := s.otherMembers(ctx, job.Run, node.Name); waitingFor != "" || err != nil {
			return nil, cmp.Or(err, errors.New("waiting for "+waitingFor))
		}
	}
	return node, nil
}

// settleTime is how long a node gets to show that an update died with the host that it rebooted, and had done its work.
const settleTime = upgrade.Duration(15 * time.Second)

// AwaitInterruptedUpdate takes the result of an update whose worker died. One that may be running on another machine
// gets its whole timeout to bring the node right. It only reads.
func (a *Activities) AwaitInterruptedUpdate(ctx context.Context, job upgrade.NodeJob, began gate.Vitals) error {
	return a.as(ctx, job.Run, job.Node.Owner, provider.Provider.Updates, func(s session) error {
		node, err := s.cluster.Node(ctx, job.Node.Name)
		if upgrade.CauseOf(err) == upgrade.NodeGone { // its update may register it anew
			node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: job.Node.Name}}
		} else if err != nil {
			return err
		}
		// An update that is forced, a patch, or tried again, and neither changes the version nor reboots, looks the
		// same before, during and after.
		hasNoEffect := (job.Run.Target.Force || job.Run.Kind == upgrade.KindPatch || kube.Broken(node)) && job.Run.Target.Reached(began.Version) && !job.Run.Provider.Reboots
		work, timeout := survey.JobFor(job.Run, node), job.Run.Provider.UpdateTimeout
		work.Turn = job.Turn()
		err = s.call(ctx, s.owner.Update.Attach, work, "the machine's update to finish")
		died := upgrade.CauseOf(err) == upgrade.Died && !hasNoEffect
		if died {
			timeout = min(timeout, settleTime)
		} else if upgrade.CauseOf(err) != upgrade.NoTrace {
			return err
		}
		return s.Until(ctx, timeout, func(ctx context.Context, _ time.Duration) (string, error) {
			const interrupted = "an update that its worker did not see to the end"
			if hasNoEffect {
				return interrupted, nil
			}
			// Short of a reboot, it may have been cut off between the kubelet's restart and its last step.
			if now, err := gate.VitalsOf(ctx, s.cluster, job.Node.Name); died && err == nil && now.BootID == began.BootID {
				return interrupted, nil
			}
			waitingFor, err := updated(ctx, s, job, began)
			if waitingFor != "" {
				waitingFor = interrupted + ", and for " + waitingFor
			}
			return waitingFor, err
		})
	})
}
