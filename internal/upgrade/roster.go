package upgrade

import "time"

// Roster is the machines that a provider can replace, as the provider sees them.
type Roster struct {
	Groups []Group
	// Instances leaves out those that are on their way out, and spares that are not in service.
	Instances []Instance
	// Terminating has the ids of those on their way out, whose Nodes no other provider may take.
	Terminating []string
}

// Group is a pool that a provider keeps at a wanted size.
type Group struct {
	Name string `json:"-"`
	Role Role   `json:"-"`
	Min  int    `json:"min"`
	Max  int    `json:"max"`
	// Missing counts the machines that the group wants, and has not launched.
	Missing int `json:"missing,omitempty"`
	// Stale means that the group itself needs work, such as a new image or new spares, whatever its instances need.
	Stale bool `json:"stale,omitempty"`
	// FollowsControlPlane means that its image may change only once that has moved, which its provider checks.
	FollowsControlPlane bool `json:"-"`
	// Hold says what refit has left in place, if anything, to keep the group from rolling on by itself.
	Hold string `json:"-"`
}

// Instance is one machine of a Group.
type Instance struct {
	ID    string
	Group string
	// LaunchedAt is by the provider's clock.
	LaunchedAt time.Time
	// InService means that the provider has finished starting it, and finds it healthy.
	InService bool
	// Outdated means that it differs from what its group launches, or is about to.
	Outdated bool
	// Untouchable says why it must be left alone, if it must.
	Untouchable string
	// Replaces is the instance that it succeeds, until it has passed its gates.
	Replaces string
	// Spare means that a Reserver added it for the length of a roll, so that it is neither upgraded nor counted.
	Spare bool
	// MustSurge means that its group launches nothing in its place until its pods are waiting.
	MustSurge bool
	// Reclaimable means that its successor may be taken away through no fault of its own, as a spot instance is.
	Reclaimable bool
	// Done means that it passed its gates in this run.
	Done bool
	// Crowded means that the run has left its zone too full, and that replacing it once more would even that out.
	Crowded bool
}
