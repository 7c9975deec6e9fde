package upgrade

import (
	"cmp"
	"slices"
	"time"
)

// Revision numbers the workflows' code. It goes up with every change after which an open run would no longer replay.
const Revision = 3

// Run is a request bound to one cluster and one policy. Every activity gets it.
type Run struct {
	// ID is the upgrade id: the id of the workflow's first run, on the machine where it began.
	ID string `json:"id"`
	// TakenOverBy is the id of the workflow's first run here, if the upgrade began on another machine.
	TakenOverBy string `json:"takenOverBy,omitempty"`
	// Renewable is the request's Fingerprint, in a run that no worker outlives. The same request may take its lock over.
	Renewable  string    `json:"renewable,omitempty"`
	WorkflowID string    `json:"workflowId"`
	StartedAt  time.Time `json:"startedAt"`
	// Revision is the one under which it began. The first did not say.
	Revision int    `json:"revision,omitempty"`
	Cluster  string `json:"cluster"`
	Identity
	Target
	Route Route `json:"route,omitzero"`
	// Pools is what a rollback or a patch has each pool launch, where machines are replaced.
	Pools       map[string]Launch `json:"pools,omitempty"`
	Filter      Filter            `json:"filter,omitzero"`
	CloudOnly   bool              `json:"cloudOnly,omitempty"`
	Interactive bool              `json:"interactive,omitempty"`
	// AcceptNewCluster lets the name lead to another cluster than it did in its last run.
	AcceptNewCluster bool `json:"acceptNewCluster,omitempty"`
	// Commenced means that the run has begun to change the control plane or a node.
	Commenced  bool      `json:"commenced,omitempty"`
	SkipChecks []Check   `json:"skipChecks,omitempty"`
	Policy     Policy    `json:"policy"`
	Provider   Abilities `json:"provider"`
	Features   Features  `json:"features,omitzero"`
}

// Identity is the cluster that a name leads to.
type Identity struct {
	// ClusterUID is the UID of kube-system, so that a changed kubeconfig cannot redirect a run.
	ClusterUID string `json:"clusterUid,omitempty"`
	Context    string `json:"context,omitempty"`
	Server     string `json:"server,omitempty"`
}

// FirstRunID is the id by which this Temporal knows the run.
func (r Run) FirstRunID() string { return cmp.Or(r.TakenOverBy, r.ID) }

// HeedCalendar is for a run whose config may have gained a calendar since it began.
func (r *Run) HeedCalendar() { r.Features.Calendar = !slices.Contains(r.SkipChecks, CheckCalendar) }

// CommencedBefore reports whether the run began under an earlier revision, and has commenced.
func (r Run) CommencedBefore(revision int) bool { return r.Commenced && r.Revision < revision }

// Abilities is what workflows may know about a cluster's providers.
type Abilities struct {
	// Replaces means that a provider replaces the machines of its groups.
	Replaces bool `json:"replaces,omitempty"`
	// Reserves means that a provider can add spare workers.
	Reserves bool `json:"reserves,omitempty"`
	// Retags means that there are tags to put on the cluster's cloud resources.
	Retags bool `json:"retags,omitempty"`
	// UpdateTimeout bounds one machine's update in place. Zero means that no provider does that.
	UpdateTimeout Duration `json:"updateTimeout,omitempty"`
	// Reboots means that an updated machine comes back with a new boot id.
	Reboots bool `json:"reboots,omitempty"`
	// MayReboot means that the config does not say.
	MayReboot bool `json:"mayReboot,omitempty"`
	// ControlPlaneTimeout bounds the one call that upgrades the control plane. Zero means that there is no such call.
	ControlPlaneTimeout Duration `json:"controlPlaneTimeout,omitempty"`
	// Staged means that a provider upgrades the control plane, and perhaps more, in stages.
	Staged bool `json:"staged,omitempty"`
	// Delegates means that a platform rolls workers too, in its stages.
	Delegates bool `json:"delegates,omitempty"`
	// Downloads means that machines fetch what they need before the first change.
	Downloads bool `json:"downloads,omitempty"`
	// KeepsUp means that workers which wait for a later hop have something to do at this one.
	KeepsUp bool `json:"keepsUp,omitempty"`
	// Holds means that a platform has to be held before the first change.
	Holds bool `json:"holds,omitempty"`
	// RollsBack means that no provider refuses a rollback.
	RollsBack bool `json:"rollsBack,omitempty"`
	// PicksHops means that --via auto works, and GoesBack that a rollback can include the control plane.
	PicksHops bool `json:"picksHops,omitempty"`
	GoesBack  bool `json:"goesBack,omitempty"`
	// Snapshots means that a provider answers for the snapshot of etcd.
	Snapshots bool `json:"snapshots,omitempty"`
}

// UpdatesMachines reports whether a provider can update a machine.
func (p Abilities) UpdatesMachines() bool { return p.UpdateTimeout > 0 || p.Replaces }

// UpgradesControlPlane reports whether a provider upgrades the control plane as a whole.
func (p Abilities) UpgradesControlPlane() bool { return p.ControlPlaneTimeout > 0 || p.Staged }
