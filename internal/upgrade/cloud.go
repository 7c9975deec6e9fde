package upgrade

import "slices"

// TagChange is what retagging does to the resources of one kind.
type TagChange struct {
	// Kind is in lower case, such as "instance" or "security-group".
	Kind string `json:"kind"`
	// Count is how many resources change, and Resources names the first of them.
	Count     int      `json:"count"`
	Resources []string `json:"resources"`
	// Tags are the tags that are set, each as KEY=VALUE.
	Tags []string `json:"tags"`
}

// AdoptionPlan is what adopting a cluster would do, and what stands in its way.
type AdoptionPlan struct {
	Cluster string `json:"cluster"`
	As      string `json:"as"`
	// Version is the cluster's, if it could be reached.
	Version Version `json:"version,omitzero"`
	// Record is where the new cluster's record goes.
	Record string `json:"record"`
	// Resuming means that the record exists, and is the inventory.
	Resuming bool           `json:"resuming"`
	Steps    []AdoptionStep `json:"steps"`
	Findings []Finding      `json:"findings"`
}

// AdoptionStep is one step of an adoption.
type AdoptionStep struct {
	// Name is stable, such as "stop-masters".
	Name string `json:"name"`
	// Description says what it does to which resources, as in "stop the masters i-1 and i-2".
	Description string `json:"description"`
}

// Blocked reports whether the adoption would be refused.
func (p AdoptionPlan) Blocked() bool { return slices.ContainsFunc(p.Findings, Finding.Blocks) }
