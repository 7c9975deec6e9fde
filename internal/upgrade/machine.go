package upgrade

// Role is what a machine does in its cluster.
type Role string

// The roles, in the order that they are upgraded. A machine that is both control plane and worker counts as
// control plane. A bastion never has a node.
const (
	Bastion      Role = "bastion"
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// DefaultPool holds the nodes that have no pool label.
const DefaultPool = "default"

// Health is whether a machine's node is serving.
type Health string

// The values of Health.
const (
	Healthy Health = "healthy"
	// Booting is a young node that has not been Ready yet.
	Booting Health = "booting"
	// Unsettled is a node that fell silent or NotReady a moment ago, and may be back as quickly.
	Unsettled   Health = "not responding"
	NotReady    Health = "NotReady"
	Unreachable Health = "unreachable"
	// Missing stands for a machine that its group wants, and has not launched.
	Missing Health = "not launched"
)

// Priority is a machine's place in the queue. No machine starts until those of lower values have finished.
type Priority int

// The priorities, in order.
const (
	// PriorityBroken is for a node that an earlier run left broken.
	PriorityBroken Priority = iota - 1
	PriorityNormal
	// PrioritySensitive is for a node whose pods ask not to be disturbed, or may have to finish first.
	PrioritySensitive
	// PriorityHostsRefit is for a node that runs refit's own worker or Temporal.
	PriorityHostsRefit
	// PriorityDeferred is for a node that could not be drained at its first turn.
	PriorityDeferred
)

// Machine is the unit of work, as one look at the cluster found it.
type Machine struct {
	Name    string
	Pool    string
	Role    Role
	Version Version
	// To is its own target, in a rollback or a patch.
	To       Version
	Topology string // the value of the policy's topology key
	Health   Health
	Priority Priority

	// Owner names the provider that updates, replaces or rolls it.
	Owner string

	Ignored bool // labelled to be neither upgraded nor counted
	// NeedsWork is the provider's word that the machine needs an update, whatever its version.
	NeedsWork       bool
	Cordoned        bool
	CordonedByOther bool
	Claimed         bool // about to be cordoned, if the budget still allows
	Tainted         bool // carries refit's soft taint
	Done            bool // passed every gate in this run
	Settled         bool // is done, and must have no second turn
	Leaving         bool // is being deleted, or scaled down

	// RunsReplicas means that a pod of some workload is ready on it.
	RunsReplicas bool
	// AloneInZone means that no other worker is in its zone, and that its successor could be launched in another.
	AloneInZone bool
	// Disrupts counts the pods that a drain would evict, by the disruption budget that covers them.
	Disrupts map[string]int

	// ID is set if a provider replaces the machine. It is also the Name of one that is Nodeless.
	ID       string
	Nodeless bool
	// Replaces is the ID of the machine whose place it is taking, until it has passed its gates.
	Replaces string
	// MustSurge and Reclaimable are as in an Instance.
	MustSurge, Reclaimable bool
	// Delegated means that a platform rolls it, in one of its stages, and PlatformReplaces that it does so by replacing it.
	Delegated, PlatformReplaces bool
	// Terminating means that the provider which replaces such machines is destroying it. It has no ID any more.
	Terminating bool
	// Untouchable says why no run may take it, if there is a reason.
	Untouchable string
}

// At reports whether the machine's kubelet, if it has one, is on the target.
func (m Machine) At(target Target) bool { return m.Nodeless || target.Reached(m.Version) }

// Replaced reports whether its upgrade destroys it, with its disks.
func (m Machine) Replaced() bool { return m.ID != "" || m.PlatformReplaces }

// OutOfService reports whether the machine uses up budget as it stands.
func (m Machine) OutOfService() bool {
	return m.Cordoned || m.Health != Healthy && m.Health != Booting
}

// Inventory is one look at a cluster.
type Inventory struct {
	// NoKubernetes means that it shows only what the providers see.
	NoKubernetes bool
	Machines     []Machine // those with nodes first, in name order
	Groups       []Group
	// Disruptions is how many evictions each of those budgets allows now.
	Disruptions map[string]int
	// APIServers holds the version of the API server that answered, then of each that the cluster shows.
	APIServers []Version
	// ControlPlaneFaults is empty when the control plane is healthy.
	ControlPlaneFaults []Fault
	// NewFaults are those of them that have arisen during the run.
	NewFaults []Fault
	// Undoing is what a rollback undoes, if the cluster remembers that.
	Undoing *Change
}

// Fault is something wrong with the control plane.
type Fault struct {
	Node string // empty when no one node is to blame
	Text string
}

// Describe puts faults into one sentence.
func Describe(faults []Fault) string {
	var texts []string
	for _, fault := range faults {
		texts = append(texts, fault.Text)
	}
	return Clauses(texts)
}

// OldestAPIServer is the version that no kubelet may be ahead of.
func (inv Inventory) OldestAPIServer() Version {
	var oldest Version
	for _, v := range inv.APIServers {
		if oldest.IsZero() || v.Compare(oldest) < 0 {
			oldest = v
		}
	}
	return oldest
}

// ControlPlaneAt reports whether every API server runs the target. Only the one that answered is
// held to a suffix, because image tags spell suffixes in their own way.
func (inv Inventory) ControlPlaneAt(target Version) bool {
	if target.IsZero() || inv.NoKubernetes {
		return true
	}
	for i, v := range inv.APIServers {
		if v.Compare(target) != 0 || i == 0 && !v.Satisfies(target) {
			return false
		}
	}
	return len(inv.APIServers) > 0
}
