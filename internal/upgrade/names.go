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
