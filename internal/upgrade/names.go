package upgrade

// The names by which clients address refit in Temporal.
const (
	DefaultTaskQueue = "refit"

	WorkflowUpgradeCluster = "UpgradeCluster"
	WorkflowPlanUpgrade    = "PlanUpgrade"
	WorkflowCleanupCluster = "CleanupCluster"
	WorkflowListClusters   = "ListClusters"
	WorkflowAdoptCluster   = "AdoptCluster"
	WorkflowPlanAdoption   = "PlanAdoption"

	// Each signal may come with an Origin.
	SignalPause  = "pause"
	SignalResume = "resume"
	SignalCancel = "cancel"
	// SignalSkip takes a node's name first.
	SignalSkip = "skip"

	QueryStatus = "status"

	// WorkflowIDPrefix, then a cluster's name, is the ID of that cluster's upgrade.
	WorkflowIDPrefix = "refit/"
)

// NodeWorkflowID is the ID of the child that upgrades a node.
func NodeWorkflowID(parentID, node string) string { return parentID + "/node/" + node }

// CleanupRequest is the input of the workflow CleanupCluster.
type CleanupRequest struct {
	Cluster string `json:"cluster"`
	// Force takes the lock from a holder that this Temporal does not know.
	Force bool `json:"force,omitempty"`
	// CloudOnly undoes only what is marked on cloud resources, for a cluster that is down.
	CloudOnly bool `json:"cloudOnly,omitempty"`
}
