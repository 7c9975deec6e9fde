package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// The cloud has one type of machine, in one zone.
var (
	capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"), corev1.ResourcePods: resource.MustParse("110")}
	traits   = map[string]string{
		corev1.LabelInstanceTypeStable: "standard", corev1.LabelArchStable: "amd64", corev1.LabelOSStable: "linux",
		corev1.LabelTopologyZone: "a", v1.CapacityTypeLabelKey: v1.CapacityTypeSpot,
	}
)

// cloud asks the test for machines, each of which is sent as its NodeClaim.
type cloud struct {
	// api is live, since after a restart of the API server the class may reach a cache long after a NodeClaim has.
	api client.Reader
	url string
}

// call returns the machines that there are afterwards.
func (c *cloud) call(ctx context.Context, method string, machine *v1.NodeClaim) (machines []*v1.NodeClaim, err error) {
	body, err := json.Marshal(machine)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return machines, json.NewDecoder(response.Body).Decode(&machines)
}

func (c *cloud) images(ctx context.Context, claim *v1.NodeClaim) ([]ami, error) {
	var class EC2NodeClass
	err := c.api.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, &class)
	return class.Status.AMIs, err
}

func (c *cloud) Create(ctx context.Context, claim *v1.NodeClaim) (*v1.NodeClaim, error) {
	images, err := c.images(ctx, claim)
	if err != nil {
		return nil, err
	}
	required := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	if required.Intersects(scheduling.NewLabelRequirements(traits)) != nil || !resources.Fits(claim.Spec.Resources.Requests, capacity) || len(images) == 0 {
		return nil, cloudprovider.NewInsufficientCapacityError(errors.New("no machine meets its requirements"))
	}
	machine := claim.DeepCopy()
	for key, value := range traits {
		machine.Labels[key] = value
	}
	machine.Status = v1.NodeClaimStatus{ProviderID: fmt.Sprintf("aws:///a/i-%.8s", claim.UID), ImageID: images[0].ID, Capacity: capacity, Allocatable: capacity}
	_, err = c.call(ctx, http.MethodPost, machine)
	return machine, err
}

func (c *cloud) Delete(ctx context.Context, claim *v1.NodeClaim) error {
	if _, err := c.call(ctx, http.MethodDelete, claim); err != nil {
		return err
	}
	_, err := c.Get(ctx, claim.Status.ProviderID)
	return err
}

func (c *cloud) Get(ctx context.Context, providerID string) (*v1.NodeClaim, error) {
	machines, err := c.List(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(machines, func(m *v1.NodeClaim) bool { return m.Status.ProviderID == providerID }); i >= 0 {
		return machines[i], nil
	}
	return nil, cloudprovider.NewNodeClaimNotFoundError(errors.New("it has gone"))
}

func (c *cloud) List(ctx context.Context) ([]*v1.NodeClaim, error) {
	return c.call(ctx, http.MethodGet, nil)
}

func (*cloud) GetInstanceTypes(context.Context, *v1.NodePool) ([]*cloudprovider.InstanceType, error) {
	offered := scheduling.NewLabelRequirements(map[string]string{corev1.LabelTopologyZone: "a", v1.CapacityTypeLabelKey: v1.CapacityTypeSpot})
	return []*cloudprovider.InstanceType{{
		Name: "standard", Requirements: scheduling.NewLabelRequirements(traits), Capacity: capacity, Overhead: &cloudprovider.InstanceTypeOverhead{},
		Offerings: cloudprovider.Offerings{{Requirements: offered, Price: 1, Available: true}},
	}}, nil
}

func (c *cloud) IsDrifted(ctx context.Context, claim *v1.NodeClaim) (cloudprovider.DriftReason, error) {
	images, err := c.images(ctx, claim)
	if err != nil || slices.Contains(images, ami{claim.Status.ImageID}) {
		return "", err
	}
	return "AMIDrift", nil
}

func (*cloud) RepairPolicies() []cloudprovider.RepairPolicy { return nil }
func (*cloud) Name() string                                 { return "sandbox" }
func (*cloud) GetSupportedNodeClasses() []status.Object     { return []status.Object{&EC2NodeClass{}} }
