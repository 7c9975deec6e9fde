package activities

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/refit-project/refit/internal/engine/schedule"
	"github.com/refit-project/refit/internal/engine/wait"
	"github.com/refit-project/refit/internal/upgrade"
)

// admission has the last word on the budget, because the decision to start a node came from a cache, and a while ago.
// Nodes that come together share one look at the cluster, which then costs a wave of them no more than it costs one.
type admission struct {
	claims atomic.Int64

	mu sync.Mutex
	// latest was begun for the run with that id, after the first so many claims.
	latest schedule.Room
	runID  string
	after  int64
	// rest lets claims gather for the next look.
	rest wait.Rest
}

func newAdmission() admission { return admission{rest: wait.Rest{Longest: 250 * time.Millisecond}} }

// admit fails with Overtaken if the node no longer fits.
func (a *admission) admit(ctx context.Context, s session, job upgrade.NodeJob) error {
	if job.Surplus {
		return nil
	}
	if err := s.locked.Claim(ctx, job.Node.Name); err != nil {
		return err
	}
	if job.Node.Role == upgrade.ControlPlane { // its fellows' pods count too, and a claim says nothing of pods
		inv, err := s.lookLive(ctx, job.Run)
		if err != nil {
			return err
		}
		return stillFits(job, schedule.RoomOf(job.Run, inv))
	}

	claim := a.claims.Add(1)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runID != job.Run.ID || a.after < claim {
		if err := a.rest.Take(ctx); err != nil {
			return err
		}
		claims, began := a.claims.Load(), time.Now()
		inv, err := s.look(ctx, job.Run, s.cached)
		if err != nil {
			return err
		}
		a.latest, a.runID, a.after = schedule.RoomOf(job.Run, inv), job.Run.ID, claims
		a.rest.After(began)
	}
	return stillFits(job, a.latest)
}

func stillFits(job upgrade.NodeJob, room schedule.Room) error {
	if !room.Fits(job.Run, job.Node) {
		return upgrade.Failf(upgrade.Overtaken, "other nodes went down before its turn came")
	}
	return nil
}
