package precheck

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// SmokeTest warns of a smoke test that the role does not allow, and of one that an earlier run failed.
func SmokeTest(ctx context.Context, cluster *kube.Cluster, run upgrade.Run) (findings []upgrade.Finding, err error) {
	if !run.Policy.SmokeTest.Enabled {
		return nil, nil
	}
	needed := kube.SmokeTestPermissions()
	if exists, err := cluster.SmokeTestNamespaceExists(ctx); err != nil {
		return nil, err
	} else if !exists {
		needed = append(needed, kube.Permission{Resource: "namespaces", Verbs: []string{"create", "delete"}})
	}
	missing, err := denied(ctx, cluster, rightsOf(needed))
	if err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		var names []string
		for _, r := range missing {
			names = append(names, r.String())
		}
		findings = append(findings, upgrade.CheckSmokeTest.Warn(
			"that pods start and Services answer may go untested, because the worker is not allowed to "+strings.Join(names, ", "),
			"apply deploy/kubernetes/rbac.yaml of this release"))
	}

	regressions, err := cluster.SmokeRegressions(ctx)
	for _, node := range slices.Sorted(maps.Keys(regressions)) {
		findings = append(findings, upgrade.CheckSmokeTest.Warn("nodes failed the smoke test of an earlier run, and this run fails unless they pass it",
			"repair them, or pass --skip-check smoke-test to go on without the test", upgrade.NodeObject(node)))
	}
	return findings, err
}
