package survey

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/upgrade"
)

// addRoster joins a provider's instances to their nodes by provider id, never by name, and adds those that have none.
func addRoster(ctx context.Context, owner provider.Provider, run upgrade.Run, inv *upgrade.Inventory, nodes []corev1.Node) error {
	roster, err := owner.Replace.Roster(ctx, run)
	if err != nil {
		return err
	}
	inv.Groups = append(inv.Groups, roster.Groups...)
	fault := func(node, format string, args ...any) {
		if !inv.NoKubernetes { // its control plane is down, and that is what it is there to repair
			inv.ControlPlaneFaults = append(inv.ControlPlaneFaults, upgrade.Fault{Node: node, Text: fmt.Sprintf(format, args...)})
		}
	}
	roles := map[string]upgrade.Role{}
	for _, group := range roster.Groups {
		roles[group.Name] = group.Role
		if group.Role == upgrade.ControlPlane && group.Missing > 0 {
			fault("", "group %s is %s short", group.Name, upgrade.Count(group.Missing, "instance"))
		}
	}
	indexByID := map[string]int{}
	for i := range nodes {
		indexByID[owner.Replace.InstanceID(nodes[i].Spec.ProviderID)] = i
	}

	for _, id := range roster.Terminating {
		if i, joined := indexByID[id]; joined {
			inv.Machines[i].Terminating, inv.Machines[i].Untouchable = true, "being terminated"
		}
	}

	var crowded []int
	for _, instance := range roster.Instances {
		role := roles[instance.Group]
		i, joined := indexByID[instance.ID]
		if !joined {
			i = len(inv.Machines)
			health := nodelessHealth(instance, !inv.NoKubernetes && role != upgrade.Bastion)
			inv.Machines = append(inv.Machines, upgrade.Machine{Name: instance.ID, Nodeless: true, Health: health})
			if role == upgrade.ControlPlane {
				fault(instance.ID, "instance %s has no node", instance.ID)
			}
		}
		inv.Machines[i].Owner = owner.Name
		describe(&inv.Machines[i], instance, role)
		if instance.Crowded {
			crowded = append(crowded, i)
		}
	}
	for _, i := range crowded {
		evenOut(run, *inv, &inv.Machines[i])
	}
	return nil
}

// evenOut makes a crowded machine due again once its pool has nothing else left, which might yet even the zones. An
// interactive run could not ask first, as it has not counted the machine, and a cloud-only one would not drain it.
func evenOut(run upgrade.Run, inv upgrade.Inventory, m *upgrade.Machine) {
	again := *m
	again.Done, again.NeedsWork = false, true
	inv.Machines = append(upgrade.Where(inv.Machines, func(other upgrade.Machine) bool { return other.Pool == m.Pool }), again)
	if pending, _ := schedule.Triage(run, inv, schedule.State{}); len(pending) == 1 && pending[0].ID == m.ID && !m.Settled && !run.Interactive && !run.CloudOnly {
		*m = again
	}
}

func describe(m *upgrade.Machine, instance upgrade.Instance, role upgrade.Role) {
	if m.Role != upgrade.ControlPlane { // a node that says it is control plane is, whatever its group's tags say
		m.Role = role
	}
	m.ID, m.Pool, m.Untouchable = instance.ID, instance.Group, instance.Untouchable
	m.MustSurge, m.Reclaimable = instance.MustSurge, instance.Reclaimable
	m.NeedsWork, m.Done, m.Ignored = instance.Outdated, instance.Done, m.Ignored || instance.Spare
	if m.Replaces = instance.Replaces; m.Replaces != "" {
		m.Priority = upgrade.PriorityBroken // unless this run is still at work on it, which the scheduler knows
	}
}

func nodelessHealth(instance upgrade.Instance, shouldJoin bool) upgrade.Health {
	switch {
	case instance.InService && !shouldJoin:
		return upgrade.Healthy
	case time.Since(instance.LaunchedAt) < kube.BootTime && instance.Replaces == "":
		return upgrade.Booting
	}
	return upgrade.Unreachable
}
