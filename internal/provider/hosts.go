package provider

import (
	"context"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

// Releases is a provider that can find out which versions there are.
type Releases interface {
	// NewestPatch completes the run's target, which names only a minor. It changes nothing.
	NewestPatch(ctx context.Context, run upgrade.Run) (upgrade.Version, error)
}

// Downloader fetches what the updates will need, while every machine is still in service.
type Downloader interface {
	// Download is safe to repeat: it finds each machine's under way or done.
	Download(ctx context.Context, run upgrade.Run, report func(waitingFor string)) (Downloaded, error)
}

// Downloaded names the machines that did not get all they need.
type Downloaded struct {
	Failed []upgrade.NodeNote
	// Unreached are workers that stopped answering. The run leaves them alone, unless they come back.
	Unreached []string
}

// Etcd is a provider that can reach the cluster's etcd.
type Etcd interface {
	// Faults asks etcd itself for its members, and each member for its health. It changes nothing.
	Faults(ctx context.Context, run upgrade.Run) ([]upgrade.Fault, error)
	// Snapshot saves and verifies one, unless the control plane has nothing left to change. It returns those that lead
	// back from this upgrade. A repeat with the same time finds it under way or done.
	Snapshot(ctx context.Context, run upgrade.Run, at time.Time, report func(waitingFor string)) ([]upgrade.EtcdSnapshot, error)
}
