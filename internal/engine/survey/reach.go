package survey

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// staleAfter is how long a provider may take to answer before the inventory is taken again.
const staleAfter = time.Second

// withReach is Machines, with those marked that their provider cannot reach. They are left alone, and count as down.
func (s *Survey) withReach(ctx context.Context, cluster Cluster, run upgrade.Run) (upgrade.Inventory, []corev1.Node, error) {
	inv, nodes, err := s.Machines(ctx, cluster, run)
	if err != nil || !s.updater.Updates() || s.updater.Update.Unreachable == nil {
		return inv, nodes, err
	}
	var jobs []upgrade.Job
	for i := range nodes {
		m, node := inv.Machines[i], &nodes[i]
		mayBeRebooting := kube.InFlight(node) && !kube.Broken(node)
		if m.ID == "" && !m.Terminating && !m.Delegated && !m.Ignored && !mayBeRebooting {
			jobs = append(jobs, JobFor(run, node))
		}
	}
	asked := time.Now()
	unreachable, err := s.updater.Update.Unreachable(ctx, jobs)
	if err == nil && time.Since(asked) > staleAfter {
		inv, nodes, err = s.Machines(ctx, cluster, run)
	}
	for i := range nodes {
		m := &inv.Machines[i]
		if why, found := unreachable[m.Name]; found {
			m.Untouchable = cmp.Or(m.Untouchable, why)
			if m.Role == upgrade.Worker && m.Health == upgrade.Healthy {
				m.Health = upgrade.Unreachable
			}
		}
	}
	return inv, nodes, err
}
