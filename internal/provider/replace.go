package provider

import (
	"context"

	"github.com/refit-project/refit/internal/upgrade"
)

// Replacing upgrades a machine by having another take its place.
//
// Every method is safe to repeat, also from a new process: what a provider must remember, it marks on the
// platform's own objects. A method that returns a string takes one look, or one step, and returns words that
// complete "waiting for ...", or "" when it is done. An *upgrade.Failure is final; other errors are waited out.
type Replacing interface {
	Checker
	// Fleet lists the groups and their instances. It reflects every earlier call of this provider.
	Fleet(ctx context.Context, run upgrade.Run) (upgrade.Fleet, error)
	// InstanceID reads a Node's provider id. It returns "" for a machine of another platform.
	InstanceID(providerID string) string

	// Prepare readies a group for replacements: from then on it launches what the run asks for, and picks no
	// victims of its own. A new image is provisional until Commit.
	Prepare(ctx context.Context, run upgrade.Run, group string) (string, error)
	// Commit keeps the group's new image, whatever happens to the run.
	Commit(ctx context.Context, run upgrade.Run, group string) error
	// RollBack has the group launch its old image again, and reports whether the new one was still provisional.
	// It reports the same when repeated.
	RollBack(ctx context.Context, run upgrade.Run, group string) (bool, error)

	// Surge has the group launch a successor while the instance keeps running. The instance stays in the Fleet.
	Surge(ctx context.Context, run upgrade.Run, id string) error
	// Successor waits until another instance has taken this one's place, after Surge or Remove, and is in
	// service. It returns that instance's id as soon as it is known, and the platform's reason while there is none.
	// It returns neither if the group is at full strength without one.
	Successor(ctx context.Context, run upgrade.Run, id string) (successor, waitingFor string, err error)
	// Withdraw takes the instance out of its load balancers, and waits for their connections to drain.
	Withdraw(ctx context.Context, run upgrade.Run, id string) (string, error)
	// Remove destroys the instance, and waits until it has gone. Unless it surged, its group then launches a successor.
	Remove(ctx context.Context, run upgrade.Run, id string) (string, error)
	// Finish records that the successor passed its gates.
	Finish(ctx context.Context, run upgrade.Run, successor string) error

	// Reinstate undoes Withdraw and Surge for an instance that is to stay. After a surge the group is one too
	// large, and Reinstate returns the id of the instance that is surplus, if one was launched.
	Reinstate(ctx context.Context, run upgrade.Run, id string) (surplus, waitingFor string, err error)
	// Discard destroys a surplus instance, without a successor, and waits until it has gone.
	Discard(ctx context.Context, run upgrade.Run, surplus string) (string, error)

	// Unsettled lists the instances, of any run, that still need Reinstate, or whose surplus still needs Discard.
	Unsettled(ctx context.Context, run upgrade.Run) ([]string, error)
	// Restore undoes every other mark and temporary change, of any run, and rolls back provisional images.
	// A successor that never passed its gates keeps the mark that says so. It returns how many objects it changed.
	Restore(ctx context.Context, run upgrade.Run) (int, error)
}
