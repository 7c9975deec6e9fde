package openshift

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func (c *Cluster) addMachineSet(pool string, nodes []string) {
	set := c.Add(MachineSet, pool, fmt.Sprintf(`"spec": {
		"replicas": %d,
		"selector": {"matchLabels": {"machine.openshift.io/cluster-api-machineset": %[2]q}},
		"template": {
			"metadata": {"labels": {"machine.openshift.io/cluster-api-machineset": %[2]q}},
			"spec": {"metadata": {}, "providerSpec": {"value": {"pool": %[2]q}}}}}`, len(nodes), pool))
	for _, name := range nodes {
		c.Must(c.launch(c.T.Context(), set, name))
	}
}

// launch makes a Machine from the set's template, and a node of the same name, on the first release.
func (c *Cluster) launch(ctx context.Context, set *unstructured.Unstructured, name string) error {
	labels, _, _ := unstructured.NestedStringMap(set.Object, "spec", "template", "metadata", "labels")
	metadata, err := json.Marshal(metav1.ObjectMeta{
		Name: name, Labels: labels, Finalizers: []string{"machine.machine.openshift.io"},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, set.GroupVersionKind())},
	})
	if err != nil {
		return err
	}
	if _, err := c.create(ctx, Machine, `"metadata": `+string(metadata)); err != nil {
		return err
	}
	nodeLabels, _, _ := unstructured.NestedStringMap(set.Object, "spec", "template", "spec", "metadata", "labels")
	if err := c.join(ctx, name, text(set, "spec.template.spec.providerSpec.value.pool"), Old, nodeLabels); err != nil {
		return err
	}
	return c.setStatus(ctx, Machine, name, fmt.Sprintf(`{"nodeRef": {"kind": "Node", "name": %q}}`, name))
}

// syncMachines is the Machine API. Unlike OpenShift's, it does not drain, so that a test sees whether refit did.
func (c *Cluster) syncMachines(ctx context.Context) error {
	machines, err := c.list(ctx, Machine)
	if err != nil {
		return err
	}
	owned := map[string]int64{}
	for _, machine := range machines {
		if machine.GetDeletionTimestamp() != nil {
			if err := c.destroy(ctx, machine.GetName()); err != nil {
				return err
			}
		} else if owner := metav1.GetControllerOf(&machine); owner != nil {
			owned[owner.Name]++
		}
	}
	sets, err := c.list(ctx, MachineSet)
	for _, set := range sets {
		if replicas, _ := at(&set, "spec.replicas").(int64); owned[set.GetName()] < replicas && set.GetDeletionTimestamp() == nil {
			return c.launch(ctx, &set, fmt.Sprint(set.GetName(), "-", owned[set.GetName()]+1))
		}
	}
	return err
}

func (c *Cluster) destroy(ctx context.Context, name string) error {
	if kubelet := c.Kubelet(name); kubelet != nil {
		// This has the observer record whether the node was cordoned and drained.
		if err := c.RestartKubelet(ctx, name, kubelet.Version()); err != nil {
			return err
		}
	}
	if err := c.RemoveNode(ctx, name); err != nil {
		return err
	}
	return c.patch(ctx, Machine, name, `{"metadata": {"finalizers": null}}`)
}
