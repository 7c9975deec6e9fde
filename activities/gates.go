package activities

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/feed"
	"github.com/refit-project/refit/internal/kube/gate"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// AwaitReady waits for the updated node to be Ready on the target version. A repeat takes up the same waits.
func (a *Activities) AwaitReady(ctx context.Context, job upgrade.NodeJob, began gate.Vitals) error {
	return a.locked(ctx, job.Run, func(s session) error {
		ended, err := gate.VitalsOf(ctx, s.cluster, job.Node.Name)
		if err != nil && upgrade.CauseOf(err) != upgrade.NodeGone {
			return err
		}
		// With no new version or boot id to show, a heartbeat during the update may have been the kubelet's last.
		if err == nil && ended.Version == began.Version && ended.BootID == began.BootID {
			began = ended
		}
		if err = s.awaitUpdated(ctx, job, began); err == nil && job.Run.Provider.MayReboot {
			err = s.watchForReboot(ctx, job, began)
		}
		if err != nil || job.Node.Role != upgrade.ControlPlane {
			return err
		}
		return s.awaitStaticPods(ctx, job.Node.Name)
	})
}

func (s session) awaitUpdated(ctx context.Context, job upgrade.NodeJob, began gate.Vitals) error {
	return s.untilChanged(ctx, vitalsOf(job), job.Run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
		return updated(ctx, s, job, began)
	})
}

// awaitStaticPods returns once the status of a control-plane node's pods can be believed.
func (s session) awaitStaticPods(ctx context.Context, name string) error {
	node, err := s.cluster.Node(ctx, name)
	if err != nil {
		return err
	}
	since := kube.Condition(node, corev1.NodeReady).LastHeartbeatTime.Time
	// Time before the API server was away does not show that it has stayed up.
	err = s.afresh("static pods").Until(ctx, upgrade.Duration(gate.StaticPodSettleTime), func(ctx context.Context, _ time.Duration) (string, error) {
		return gate.StaticPods(ctx, s.cluster, name, since)
	})
	if upgrade.CauseOf(err) == upgrade.TimedOut {
		return nil
	}
	return err
}

func vitalsOf(job upgrade.NodeJob) []feed.Topic {
	return []feed.Topic{kube.OnNode(job.Node.Name), kube.LeaseOf(job.Node.Name)}
}

func updated(ctx context.Context, s session, job upgrade.NodeJob, began gate.Vitals) (string, error) {
	if waitingFor, err := gate.Ready(ctx, s.locked, job.Node.Name, began); waitingFor != "" || err != nil {
		return waitingFor, err
	}
	node, err := s.cluster.Node(ctx, job.Node.Name)
	if err != nil {
		return "", err
	}
	if needsWork, err := s.config.surveyOf(job.Run).Ask(ctx, job.Run, node); needsWork || err != nil {
		return "the provider to say that the machine needs no more work", err
	}
	return "", nil
}

// Usable is a node that has passed its own gates.
type Usable struct {
	Vitals gate.Vitals `json:"vitals"`
	// Lost are the labels and taints that it has lost, and that nothing which refit can see depends on.
	Lost []string `json:"lost,omitempty"`
	// Installed sums up the packages that a patch gave it.
	Installed string `json:"installed,omitempty"`
}

// AwaitUsable waits for the node's labels, DaemonSets and control-plane pods. It only reads.
func (a *Activities) AwaitUsable(ctx context.Context, job upgrade.NodeJob, had kube.Traits) (usable Usable, err error) {
	timeout := job.Run.Policy.ReadyTimeout
	err = a.locked(ctx, job.Run, func(s session) error {
		err := s.untilChanged(ctx, []feed.Topic{kube.OnNode(job.Node.Name)}, timeout, func(ctx context.Context, waited time.Duration) (string, error) {
			node, err := s.cluster.Node(ctx, job.Node.Name)
			if err != nil {
				return "", err
			}
			losses, err := gate.Lost(ctx, s.locked, node, had, job.Node.ID != "")
			switch usable.Lost = losses.All; {
			case err != nil:
				return "", err
			case len(losses.InUse) == 0:
				return s.usable(ctx, job.Run, node, had)
			case waited < timeout.Std(): // a DaemonSet may set the label, once it has installed a driver
				return "the node to get back its " + upgrade.Clauses(losses.InUse), nil
			}
			return "", upgrade.Failf(upgrade.LabelLost, "the update lost the node's %s; in all it lost: %s", upgrade.Clauses(losses.InUse), upgrade.List(losses.All))
		})
		if err == nil {
			usable.Installed = s.installedOn(ctx, job)
			usable.Vitals, err = gate.VitalsOf(ctx, s.cluster, job.Node.Name)
		}
		return err
	})
	return usable, err
}

// installedOn is only for the report, and so fails nothing.
func (s session) installedOn(ctx context.Context, job upgrade.NodeJob) string {
	owner, found := s.config.Providers.Owner(job.Node.Owner, provider.Provider.Updates)
	if job.Run.Kind != upgrade.KindPatch || !found || owner.Update.Installed == nil {
		return ""
	}
	var packages []string
	node, err := s.cluster.Node(ctx, job.Node.Name)
	if err == nil {
		packages, err = owner.Update.Installed(ctx, survey.JobFor(job.Run, node))
	}
	switch {
	case err != nil:
		return "packages that could not be listed"
	case len(packages) == 0:
		return ""
	}
	return upgrade.Clip(upgrade.Count(len(packages), "package") + " (" + strings.Join(packages, ", ") + ")")
}

func (s session) usable(ctx context.Context, run upgrade.Run, node *corev1.Node, had kube.Traits) (string, error) {
	agents, err := gate.Agents(ctx, s.locked, node, had)
	if err != nil || kube.RoleOf(node) != upgrade.ControlPlane {
		return agents, err
	}
	inv, err := s.lookAtControlPlane(ctx, run)
	waits := nonEmpty(agents)
	for _, fault := range inv.ControlPlaneFaults {
		if fault.Node == node.Name {
			waits = append(waits, "the control plane: "+fault.Text)
		}
	}
	return upgrade.Clauses(waits), err
}

// ConfirmStable fails if the node has not stayed up since it showed the vitals. It only reads.
func (a *Activities) ConfirmStable(ctx context.Context, job upgrade.NodeJob, then gate.Vitals) error {
	return a.locked(ctx, job.Run, func(s session) error {
		return s.untilChanged(ctx, vitalsOf(job), job.Run.Policy.ReadyTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
			if err := gate.Steady(ctx, s.cluster, job.Node.Name, then); err != nil {
				return "", err
			}
			lease, err := s.cluster.Lease(ctx, job.Node.Name)
			if !kube.RenewedAt(lease).After(then.LeaseRenewedAt) || !kube.Unexpired(lease) {
				return "the kubelet to renew its lease", err
			}
			return "", nil
		})
	})
}

// Drained is a node, and the workloads that had pods on it.
type Drained struct {
	Node      string
	Displaced []kube.Displaced
}

// AwaitWorkloads waits for the workloads that the drained node displaced to recover. The job's may be its successor. It only reads.
func (a *Activities) AwaitWorkloads(ctx context.Context, job upgrade.NodeJob, drained Drained) (dips upgrade.Dips, err error) {
	displaced := drained.Displaced
	err = a.locked(ctx, job.Run, func(s session) error {
		// The view must not show the evicted pods as serving.
		if err := s.view.CatchUp(ctx, drained.Node); err != nil && upgrade.CauseOf(err) != upgrade.NodeGone {
			return err
		}
		var topics []feed.Topic
		for _, d := range displaced {
			topics = append(topics, d.Topic())
		}
		err := s.untilChanged(ctx, topics, job.Run.Policy.ValidationTimeout, func(ctx context.Context, waited time.Duration) (string, error) {
			return gate.Workloads(ctx, s.locked, job.Node.Name, displaced, waited)
		})
		if err == nil {
			dips, err = s.locked.EndDips(ctx, displaced)
		}
		return err
	})
	return dips, err
}

// ValidateCluster waits out any regression in the node's pool and the control plane. It only reads.
func (a *Activities) ValidateCluster(ctx context.Context, job upgrade.NodeJob) error {
	return a.locked(ctx, job.Run, func(s session) error {
		if err := s.view.CatchUp(ctx, job.Node.Name); err != nil {
			return err
		}
		return s.untilChanged(ctx, []feed.Topic{kube.Trouble}, job.Run.Policy.ValidationTimeout, func(ctx context.Context, _ time.Duration) (string, error) {
			node, err := s.cluster.Node(ctx, job.Node.Name)
			if err != nil {
				return "", err
			}
			return gate.Cluster(ctx, s.locked, node.Name, []string{kube.PoolOf(node, job.Run.Policy)})
		})
	})
}

// rebootWatch covers `shutdown -r +1`.
const rebootWatch = upgrade.Duration(90 * time.Second)

// watchForReboot is for a command that may have returned with a reboot still to come. The first nodes are watched, and
// if one of them reboots, so are the others. None fails for not rebooting.
func (s session) watchForReboot(ctx context.Context, job upgrade.NodeJob, began gate.Vitals) error {
	doneBefore, anyRebooted, err := s.view.DoneSoFar(ctx, job.Run, job.Node.Role)
	if err != nil || !job.Node.Canary && doneBefore && !anyRebooted {
		return err
	}
	rebooted := func(ctx context.Context) (bool, error) {
		now, err := gate.VitalsOf(ctx, s.cluster, job.Node.Name)
		return now.BootID != began.BootID, err
	}
	err = s.named("reboot").untilChanged(ctx, vitalsOf(job), rebootWatch, func(ctx context.Context, _ time.Duration) (string, error) {
		if done, err := rebooted(ctx); done || err != nil {
			return "", err
		}
		return "any reboot that the update has set off, since provider.command.reboots does not say", nil
	})
	// It may have gone down a moment ago, and still read as Ready. Only its next heartbeat shows that it has not.
	if upgrade.CauseOf(err) == upgrade.TimedOut {
		var now gate.Vitals
		now, err = gate.VitalsOf(ctx, s.cluster, job.Node.Name)
		began.LeaseRenewedAt = now.LeaseRenewedAt
	}
	if err != nil && upgrade.CauseOf(err) != upgrade.NodeGone { // it may register again
		return err
	}
	if err := s.awaitUpdated(ctx, job, began); err != nil {
		return err
	}
	if done, err := rebooted(ctx); !done || err != nil {
		return err
	}
	return s.locked.MarkRebooted(ctx, job.Node.Name)
}

// awaitAddOns waits for any rollout of CoreDNS to end, and for one of kube-proxy to pass the nodes. It returns warnings.
func (s session) awaitAddOns(ctx context.Context, run upgrade.Run, nodes ...string) (warnings []string, err error) {
	if run.Kind == upgrade.KindRollback { // it begins no rollout, and one may be stuck on the very nodes that go back
		return nil, nil
	}
	var dns, proxy, proxyAtFirst gate.Rollout
	err = s.named("add-ons").Until(ctx, run.Policy.ValidationTimeout, func(ctx context.Context, _ time.Duration) (waitingFor string, err error) {
		if dns, err = gate.CoreDNS(ctx, s.locked); err != nil {
			return "", err
		}
		proxy, err = gate.KubeProxy(ctx, s.locked, nodes)
		proxyAtFirst = cmp.Or(proxyAtFirst, proxy)
		return upgrade.Clauses(nonEmpty(dns.WaitingFor, proxy.WaitingFor)), err
	})
	warnings = nonEmpty(dns.Stalled, proxy.Stalled)
	// kube-proxy takes one node at a time, which on a large cluster lasts for hours. One new pod alone may be a broken one.
	slow := dns.WaitingFor == "" && proxy.Updated > proxyAtFirst.Updated+1
	if upgrade.CauseOf(err) == upgrade.TimedOut && (slow || !run.Policy.FailOnValidateError) {
		return append(warnings, "refit "+err.Error()+", and went on"), nil
	}
	return warnings, err
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}
