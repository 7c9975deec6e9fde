package tags

import (
	"context"
	"maps"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/refit-project/refit/internal/provider/aws"
)

// balancersPerCall is how many load balancers one DescribeTags takes.
const balancersPerCall = 20

// readBalancers describes all of the region's load balancers of one kind.
func readBalancers(ctx context.Context, clients *aws.Clients, kind Kind) ([]*Resource, error) {
	found := Inventory{}
	add := func(id *string, securityGroups []string) {
		r := &Resource{Ref: Ref{kind, sdk.ToString(id)}, Tags: map[string]string{}}
		for _, group := range securityGroups {
			r.use(SecurityGroup, &group)
		}
		found[r.Ref] = r
	}
	var err error
	if kind == ClassicBalancer {
		err = aws.EachPage(ctx, elb.NewDescribeLoadBalancersPaginator(clients.ELB, nil), func(page *elb.DescribeLoadBalancersOutput) {
			for _, balancer := range page.LoadBalancerDescriptions {
				add(balancer.LoadBalancerName, balancer.SecurityGroups)
			}
		})
	} else {
		err = aws.EachPage(ctx, elbv2.NewDescribeLoadBalancersPaginator(clients.ELBv2, nil), func(page *elbv2.DescribeLoadBalancersOutput) {
			for _, balancer := range page.LoadBalancers {
				add(balancer.LoadBalancerArn, balancer.SecurityGroups)
			}
		})
	}
	if err != nil {
		return nil, Explain("reading each "+string(kind), err)
	}
	for batch := range slices.Chunk(IDs(found.Of(kind)), balancersPerCall) {
		if err := fillTags(ctx, clients, found, kind, batch); err != nil {
			return nil, Explain("reading the tags of each "+string(kind), err)
		}
	}
	return slices.Collect(maps.Values(found)), nil
}

// fillTags drops the load balancers that were deleted since they were listed. One fails its whole batch.
func fillTags(ctx context.Context, clients *aws.Clients, found Inventory, kind Kind, ids []string) error {
	err := describeTags(ctx, clients, kind, ids, func(id, key, value *string) {
		if r := found[Ref{kind, sdk.ToString(id)}]; r != nil {
			r.Tags[sdk.ToString(key)] = sdk.ToString(value)
		}
	})
	if !notFound(err) {
		return err
	}
	if len(ids) == 1 {
		delete(found, Ref{kind, ids[0]})
		return nil
	}
	if err := fillTags(ctx, clients, found, kind, ids[:len(ids)/2]); err != nil {
		return err
	}
	return fillTags(ctx, clients, found, kind, ids[len(ids)/2:])
}

func describeTags(ctx context.Context, clients *aws.Clients, kind Kind, ids []string, visit func(id, key, value *string)) error {
	if kind == ClassicBalancer {
		answer, err := clients.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: ids})
		if err != nil {
			return err
		}
		for _, balancer := range answer.TagDescriptions {
			for _, tag := range balancer.Tags {
				visit(balancer.LoadBalancerName, tag.Key, tag.Value)
			}
		}
		return nil
	}
	answer, err := clients.ELBv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: ids})
	if err != nil {
		return err
	}
	for _, balancer := range answer.TagDescriptions {
		for _, tag := range balancer.Tags {
			visit(balancer.ResourceArn, tag.Key, tag.Value)
		}
	}
	return nil
}

func writeClassicBalancer(ctx context.Context, client *elb.Client, change Change) (err error) {
	var set []elbtypes.Tag
	var remove []elbtypes.TagKeyOnly
	for key, value := range change.Set {
		set = append(set, elbtypes.Tag{Key: &key, Value: &value})
	}
	for _, key := range change.Remove {
		remove = append(remove, elbtypes.TagKeyOnly{Key: &key})
	}
	names := []string{change.Resource.ID}
	if len(set) > 0 {
		_, err = client.AddTags(ctx, &elb.AddTagsInput{LoadBalancerNames: names, Tags: set})
	}
	if err == nil && len(remove) > 0 {
		_, err = client.RemoveTags(ctx, &elb.RemoveTagsInput{LoadBalancerNames: names, Tags: remove})
	}
	return err
}

func writeBalancer(ctx context.Context, client *elbv2.Client, change Change) (err error) {
	var set []elbv2types.Tag
	for key, value := range change.Set {
		set = append(set, elbv2types.Tag{Key: &key, Value: &value})
	}
	arns := []string{change.Resource.ID}
	if len(set) > 0 {
		_, err = client.AddTags(ctx, &elbv2.AddTagsInput{ResourceArns: arns, Tags: set})
	}
	if err == nil && len(change.Remove) > 0 {
		_, err = client.RemoveTags(ctx, &elbv2.RemoveTagsInput{ResourceArns: arns, TagKeys: change.Remove})
	}
	return err
}
