package openshift

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// isRegular reports whether the node is not a spare worker.
func isRegular(node *corev1.Node) bool { return node.Labels[labelSpare] == "" }

// Reserve copies each MachineSet that has a node in one of the pools.
func (p *Provider) Reserve(ctx context.Context, run upgrade.Run, pools []string) (string, error) {
	s, err := p.look(ctx, run)
	if err != nil {
		return "", err
	}
	sets, err := list[machineSet](ctx, s.client, machineSets, "")
	if err != nil {
		return "", err
	}
	all, err := list[machine](ctx, s.client, machines, "")
	if err != nil {
		return "", err
	}
	originals := s.setsIn(pools, sets, all)
	if len(originals) == 0 {
		return "", upgrade.Failf(upgrade.BadRequest, "no MachineSet has a node in %s", upgrade.List(pools))
	}
	var waits []string
	for _, original := range originals {
		name := spareName(original.Name)
		if !slices.ContainsFunc(sets, func(set machineSet) bool { return set.Name == name && set.Labels[labelSpare] != "" }) {
			if err := s.copySet(ctx, original, sets); err != nil {
				return "", err
			}
		}
		joined := 0
		for _, m := range upgrade.Where(all, func(m machine) bool { return m.Labels[labelSpare] == name && m.DeletionTimestamp == nil }) {
			if m.Status.ErrorMessage != "" {
				return "", upgrade.Failf(upgrade.UpdateFailed, "the spare worker %s failed: %s", m.Name, m.Status.ErrorMessage)
			}
			if m.Status.NodeRef.Name != "" {
				joined++
			}
		}
		if missing := run.Policy.SpareWorkers - joined; missing > 0 {
			waits = append(waits, fmt.Sprintf("%s of MachineSet %s to join", upgrade.Count(missing, "machine"), name))
		}
	}
	return upgrade.Clauses(waits), nil
}

// setsIn goes by their nodes, because nothing on a MachineSet names a pool.
func (s *state) setsIn(pools []string, sets []machineSet, all []machine) []machineSet {
	wanted := map[string]bool{}
	for _, pool := range upgrade.Where(s.pools, func(p *pool) bool { return slices.Contains(pools, p.Name) }) {
		for _, node := range pool.nodes {
			wanted[node.Name] = true
		}
	}
	return upgrade.Where(sets, func(set machineSet) bool {
		return set.Labels[labelSpare] == "" &&
			slices.ContainsFunc(all, func(m machine) bool { return wanted[m.Status.NodeRef.Name] && metav1.IsControlledBy(&m, &set) })
	})
}

// spareName leaves room for a Machine's suffix within the 63 characters of a host name.
func spareName(original string) string {
	const longest = 51
	if len(original) > longest {
		hash := sha256.Sum256([]byte(original))
		original = fmt.Sprintf("%s%x", original[:longest-6], hash[:3])
	}
	return original + "-refit"
}

// copySet takes the template alone. The original's own labels and annotations would hand the copy to an autoscaler or to Hive.
func (c *client) copySet(ctx context.Context, original machineSet, sets []machineSet) error {
	name, template := spareName(original.Name), original.Spec.Template
	own := map[string]string{labelSpare: name, labelMachineSet: name}
	labels, err := addLabels(template, own, "metadata", "labels")
	if err == nil { // these reach the node, which then is not counted among the pool's
		_, err = addLabels(template, map[string]string{labelSpare: name, kube.LabelIgnore: "true"}, "spec", "metadata", "labels")
	}
	if err != nil {
		return fmt.Errorf("reading the template of MachineSet %s: %w", original.Name, err)
	}
	for _, set := range sets {
		if set.Name == name || selects(set.Spec.Selector, labels) { // it would adopt the spares, and might remove others in their place
			return upgrade.Failf(upgrade.BadRequest, "MachineSet %s cannot be copied, because %s would take the copy's machines for its own", original.Name, set.Name)
		}
	}
	set := &unstructured.Unstructured{Object: fields{
		"apiVersion": machineSets.GroupVersion().String(),
		"kind":       "MachineSet",
		"spec":       fields{"replicas": c.run.Policy.SpareWorkers, "selector": fields{"matchLabels": own}, "template": template},
	}}
	set.SetName(name)
	set.SetLabels(map[string]string{labelSpare: name})
	if _, err := c.resource(machineSets).Create(ctx, set, metav1.CreateOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("creating MachineSet %s: %w", name, err)
	}
	return nil
}

// addLabels returns all that are at the path afterwards.
func addLabels(template map[string]any, added map[string]string, path ...string) (map[string]string, error) {
	present, _, err := unstructured.NestedStringMap(template, path...)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{}
	maps.Copy(labels, present)
	maps.Copy(labels, added)
	return labels, unstructured.SetNestedStringMap(template, labels, path...)
}
