package kubeadm

import (
	"context"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

// NeedsWork implements provider.InPlace. The kubelet's version says it all, because it is the last thing to change.
func (p *Provider) NeedsWork(context.Context, upgrade.Job) (bool, error) { return false, nil }

// UpdateTimeout implements provider.InPlace. It allows for a look that begins just before the deadline.
func (p *Provider) UpdateTimeout() time.Duration { return p.config.Timeout.Std() + 3*scriptTimeout }

// Reboots implements provider.InPlace.
func (p *Provider) Reboots() bool { return p.config.Reboot }

// MayReboot implements provider.InPlace.
func (p *Provider) MayReboot() bool { return false }

// Attaches implements provider.InPlace.
func (p *Provider) Attaches() bool { return true }

// Update implements provider.InPlace. It waits out lost connections itself, because its errors are final.
func (p *Provider) Update(ctx context.Context, job upgrade.Job) error {
	w := work{Job: job, name: "the kubelet's upgrade", steps: "kubelet.sh"}
	if job.Role == upgrade.Worker { // a control-plane host had its kubeadm in its stage
		w.verb = verbNode
	}
	w.mayStart = func(ctx context.Context) error {
		oldest, err := p.cluster.OldestAPIServer(ctx)
		if err == nil && oldest.Compare(job.Version) < 0 {
			return upgrade.Failf(upgrade.UpdateFailed, "an API server is still on %s, and every one must be on %s before any kubelet", oldest, job.Version)
		}
		return err
	}
	return p.finish(context.WithoutCancel(ctx), w, job.Report)
}
