package upgrade

// Stage is a piece of work that a provider begins and then follows, such as one host's `kubeadm upgrade`.
// A pause or a cancel takes effect between stages.
type Stage struct {
	// ID is the provider's own, and is the same for as long as the stage is left to do.
	ID string `json:"id"`
	// Name is a noun phrase, such as "the control plane on cp1".
	Name  string `json:"name"`
	Phase Phase  `json:"phase"`
	// Timeout bounds the stage.
	Timeout Duration `json:"timeout"`
	// Begun means that it is under way or was tried before, so that what it has disturbed must not keep it waiting.
	Begun bool `json:"begun,omitempty"`
}

// Claim is a platform's word on a node that is its own.
type Claim struct {
	Pool string
	// Outdated means that the platform has yet to roll it, whatever its version.
	Outdated bool
	// Untouchable says why the platform will not roll it, if it will not.
	Untouchable string
}
