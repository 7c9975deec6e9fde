// Package provider says what refit needs from a platform. Each platform has a folder of its own.
package provider

import (
	"context"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

// InPlace updates a drained machine, which then comes back as the same node.
type InPlace interface {
	// NeedsWork reports whether a machine that is on the target version needs an update all the same.
	// It changes nothing.
	NeedsWork(ctx context.Context, job upgrade.Job) (bool, error)
	// Update returns within UpdateTimeout. It does not stop when ctx ends, because half an update is
	// worse than either none or all of it. Any error fails the node.
	Update(ctx context.Context, job upgrade.Job) error
	UpdateTimeout() time.Duration
	// Reboots reports whether Update gives the machine a new boot id.
	Reboots() bool
	// MayReboot means that this is not known, so that a reboot may follow after Update has returned.
	MayReboot() bool
	// Attaches reports whether Update finds the one that a dead worker began, and returns its result, so that
	// it is safe to repeat.
	Attaches() bool
}

// Reaching is an InPlace that may be cut off from a machine whose node looks well.
type Reaching interface {
	// Unreachable maps the nodes that it cannot reach to words that complete "nodes that are ...". It is called
	// at every look, so it answers mostly from memory.
	Unreachable(ctx context.Context, machines []upgrade.Job) (map[string]string, error)
}

// ControlPlane moves the control plane as a whole to a version, in one call that dies with its worker.
type ControlPlane interface {
	// Upgrade behaves as InPlace.Update does.
	Upgrade(ctx context.Context, job upgrade.Job) error
	UpgradeTimeout() time.Duration
}
