package openshift

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// channelTime is how long the cluster may take to fetch a new channel's updates.
const channelTime = 5 * time.Minute

func (p *Provider) advanceControlPlane(ctx context.Context, s *state) (string, error) {
	if s.controlPlaneDone() {
		return "", nil
	}
	if s.movingElsewhere() && !s.waived(upgrade.CheckOtherRollout, versionObject) {
		return "", upgrade.Failf(upgrade.UpdateFailed, "someone else has sent the cluster to %s", s.version.heading())
	}
	if s.version.heading() != s.target && s.version.Annotations[markRequested] == s.run.ID {
		return "", upgrade.Failf(upgrade.UpdateFailed, "someone has withdrawn the update to %s", s.target)
	}
	// The pools are held first, or each would roll as soon as its configuration was rendered.
	for _, pool := range s.pools {
		if !pool.controlPlane() {
			if _, err := s.edit(ctx, pool, hold); err != nil {
				return "", err
			}
		}
	}
	if s.version.heading() != s.target {
		return s.commence(ctx, p.channelFor(s))
	}
	return s.followControlPlane()
}

func (s *state) movingElsewhere() bool { return s.version.moving() && s.version.heading() != s.target }

// commence asks for the update, once the channel offers it. Only then could the pre-check's question be answered.
func (s *state) commence(ctx context.Context, channel string) (string, error) {
	v, ch := s.version, newChange()
	offered := fmt.Sprintf("channel %s to offer %s", channel, s.target)
	if v.Spec.Channel != channel {
		if err := v.channel().overwrite(ch, channel); err != nil {
			return "", err
		}
		return offered, s.write(ctx, clusterVersions, v, ch)
	}
	switched, err := undoOf[string](v, markChannel)
	if err != nil {
		return "", err
	}
	offer := v.offerOf(s.target, channel)
	if offer != nil && (offer.risk == "" || s.waived(upgrade.CheckUpgradeable, s.targetObject())) {
		// The pre-check may be from before a long pause.
		if unwell, err := s.unexcused(ctx); err != nil {
			return "", err
		} else if len(unwell) > 0 {
			return "", upgrade.Failf(upgrade.UpdateFailed, "the update was not asked for, because %s", upgrade.Clauses(unwell))
		}
		// What an earlier update left in the other fields must not carry over to this one.
		ch.spec["desiredUpdate"] = fields{"version": offer.Version, "image": offer.Image, "force": nil, "architecture": nil}
		ch.marks[markChannel], ch.marks[markRequested] = nil, s.run.ID
		return "OpenShift to accept " + s.target, s.write(ctx, clusterVersions, v, ch)
	}
	switch {
	case switched != nil && time.Since(switched.At) < min(channelTime, s.run.Policy.ReadyTimeout.Std()): // it may be weighing the risks yet
		return offered, nil
	case offer != nil:
		return "", upgrade.Failf(upgrade.UpdateFailed, "%s is not recommended for this cluster: %s", s.target, offer.risk)
	}
	return "", upgrade.Failf(upgrade.UpdateFailed, "%s", v.notOffered(s.target))
}

func (s *state) followControlPlane() (string, error) {
	status := s.version.Status.Conditions
	if !s.version.accepted(s.target) {
		refused := status.having("ReleaseAccepted", metav1.ConditionFalse)
		switch {
		case refused == nil:
			return "OpenShift to accept " + s.target, nil
		case s.overdue(refused.LastTransitionTime):
			return "", upgrade.Failf(upgrade.UpdateFailed, "OpenShift refuses %s, and will keep trying until `oc adm upgrade --clear`: %s", s.target, why(refused))
		}
		return fmt.Sprintf("OpenShift to accept %s, which it refuses: %s", s.target, why(refused)), nil
	}

	waitingFor := "OpenShift to complete " + s.target
	if failing := status.having("Failing", metav1.ConditionTrue); failing != nil { // it often recovers by itself
		waitingFor += ", which is failing: " + why(failing)
	} else if progress := status.having("Progressing", metav1.ConditionTrue); progress != nil {
		waitingFor += " (" + why(progress) + ")"
	}
	for _, pool := range s.pools {
		if pool.controlPlane() && pool.release == s.target && len(pool.outdated(s.target)) > 0 {
			waitingFor += ", and for " + pool.progress(s.target)
		}
		if degraded := pool.degraded(); degraded != nil && !pool.controlPlane() { // OpenShift does not complete with one, paused or not
			if s.overdue(degraded.LastTransitionTime) {
				return "", upgrade.Failf(upgrade.UpdateFailed, "OpenShift cannot complete while pool %s is degraded: %s", pool.Name, why(degraded))
			}
			waitingFor += fmt.Sprintf("; pool %s is degraded: %s", pool.Name, why(degraded))
		}
	}
	return waitingFor, nil
}

// overdue reports whether something has been wrong for the ready timeout, in this run.
func (s *state) overdue(since metav1.Time) bool {
	return min(time.Since(since.Time), time.Since(s.run.StartedAt)) >= s.run.Policy.ReadyTimeout.Std()
}
