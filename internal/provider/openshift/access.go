package openshift

import (
	"context"
	"strings"

	"github.com/refit-project/refit/internal/engine/precheck"
	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

func (p *Provider) checkAccess(ctx context.Context, run upgrade.Run) ([]upgrade.Finding, error) {
	c, err := p.connect(ctx, run)
	if err != nil {
		return nil, err
	}
	lacking, err := precheck.Lacking(ctx, c.Cluster, permissions(run))
	if len(lacking) == 0 {
		return nil, err
	}
	return blocker(upgrade.CheckRBAC, "the worker is not allowed to "+strings.Join(lacking, ", "), "grant these to the user or service account that the worker connects as"), nil
}

// permissions are those that the worker needs besides kube.Permissions.
func permissions(run upgrade.Run) []kube.Permission {
	onSets, onMachines := []string{"list"}, []string{"list"}
	if run.Policy.SpareWorkers > 0 {
		onSets, onMachines = append(onSets, "create", "delete"), append(onMachines, "delete")
	}
	return []kube.Permission{
		{Group: clusterVersions.Group, Resource: clusterVersions.Resource, Verbs: []string{"get", "patch"}, Name: versionName},
		{Group: clusterOperators.Group, Resource: clusterOperators.Resource, Verbs: []string{"list"}},
		{Group: configPools.Group, Resource: configPools.Resource, Verbs: []string{"get", "list", "patch"}},
		{Group: machineConfigs.Group, Resource: machineConfigs.Resource, Verbs: []string{"list"}},
		{Group: machineSets.Group, Resource: machineSets.Resource, Verbs: onSets, Namespace: machineNamespace},
		{Group: machines.Group, Resource: machines.Resource, Verbs: onMachines, Namespace: machineNamespace},
	}
}
