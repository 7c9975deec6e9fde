package workflows

import (
	"go.temporal.io/sdk/worker"

	"github.com/refit-project/refit/activities"
)

// acts lets the workflows name activities by method value, so that the compiler checks the names.
var acts *activities.Activities

// Register registers every workflow.
func Register(registry worker.WorkflowRegistry) {
	registry.RegisterWorkflow(UpgradeCluster)
	registry.RegisterWorkflow(UpgradeNode)
	registry.RegisterWorkflow(PlanUpgrade)
	registry.RegisterWorkflow(CleanupCluster)
	registry.RegisterWorkflow(ListClusters)
	registry.RegisterWorkflow(AdoptCluster)
	registry.RegisterWorkflow(PlanAdoption)
}
