package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
)

func TestTheShippedRolesGrantWhatThePreCheckAsksForAndNoMore(t *testing.T) {
	policy := func(drain upgrade.DrainPolicy) upgrade.Run { return upgrade.Run{Policy: upgrade.Policy{Drain: drain}} }
	for _, run := range []upgrade.Run{
		{},
		{Provider: upgrade.Abilities{Replaces: true}},
		policy(upgrade.DrainPolicy{Handoff: upgrade.HandoffRequired}),
		policy(upgrade.DrainPolicy{Escalate: upgrade.Escalation{DeletePodsAfter: 1, StripFinalizersAfter: 1}}),
	} {
		var asked, granted []string
		for _, p := range slices.Concat(kube.Permissions(run), kube.SmokeTestPermissions(), kube.DrainPermissions()) {
			rule := rbacv1.PolicyRule{APIGroups: []string{p.Group}, Resources: []string{p.Resource}, Verbs: p.Verbs}
			if p.Name != "" {
				rule.ResourceNames = []string{p.Name}
			}
			asked = append(asked, grants(p.Namespace, rule)...)
		}
		for _, object := range rig.Roles(t, run) {
			switch role := object.(type) {
			case *rbacv1.ClusterRole:
				granted = append(granted, grants("", role.Rules...)...)
			case *rbacv1.Role:
				granted = append(granted, grants(role.Namespace, role.Rules...)...)
			}
		}
		for group, resources := range map[string][]string{ // optional too, and only for speed
			"": {"persistentvolumes"}, "apps": {"daemonsets", "deployments", "statefulsets"}, "storage.k8s.io": {"volumeattachments"},
		} {
			asked = append(asked, grants("", rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"watch"}})...)
		}
		granted = slices.DeleteFunc(granted, func(line string) bool { return strings.HasPrefix(line, "get [karpenter.") }) // optional, and not asked for
		assert.ElementsMatch(t, slices.Compact(slices.Sorted(slices.Values(asked))), slices.Compact(slices.Sorted(slices.Values(granted))))
	}
}

func grants(namespace string, rules ...rbacv1.PolicyRule) (lines []string) {
	for _, rule := range rules {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				for _, name := range append(slices.Clone(rule.ResourceNames), "")[:max(1, len(rule.ResourceNames))] {
					lines = append(lines, fmt.Sprintf("%s %s %s %q in %q", verb, rule.APIGroups, resource, name, namespace))
				}
			}
		}
	}
	return lines
}
