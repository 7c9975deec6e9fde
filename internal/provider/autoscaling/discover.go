package autoscaling

import (
	"context"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

// findGroups returns the cluster's groups, sorted by name.
func (p *Provider) findGroups(ctx context.Context) ([]*group, error) {
	var groups []*group
	for _, query := range p.groupQueries() {
		found, err := p.describeGroups(ctx, query)
		if err != nil {
			return nil, err
		}
		groups = append(groups, found...)
	}
	// EKS would undo what was done to its managed groups, so not even the config can name one.
	groups = slices.DeleteFunc(groups, func(g *group) bool { return g.tags.has(tagManagedByEKS) })
	slices.SortFunc(groups, func(a, b *group) int { return strings.Compare(a.name, b.name) })
	return slices.CompactFunc(groups, func(a, b *group) bool { return a.name == b.name }), nil
}

func (p *Provider) groupQueries() []autoscaling.DescribeAutoScalingGroupsInput {
	if len(p.config.Groups) == 0 {
		return []autoscaling.DescribeAutoScalingGroupsInput{
			{Filters: []types.Filter{{Name: new("tag-key"), Values: []string{aws.TagClusterPrefix + p.cluster}}}},
			{Filters: []types.Filter{{Name: new("tag:" + aws.TagLegacyCluster), Values: []string{p.cluster}}}},
		}
	}
	var queries []autoscaling.DescribeAutoScalingGroupsInput
	for batch := range slices.Chunk(p.config.Groups, 50) {
		var query autoscaling.DescribeAutoScalingGroupsInput
		for _, g := range batch {
			query.AutoScalingGroupNames = append(query.AutoScalingGroupNames, g.Name)
		}
		queries = append(queries, query)
	}
	return queries
}

// everyGroup returns all the groups of the account and region, whoever they belong to.
func (p *Provider) everyGroup(ctx context.Context) ([]*group, error) {
	return p.describeGroups(ctx, autoscaling.DescribeAutoScalingGroupsInput{})
}

func (p *Provider) describeGroups(ctx context.Context, query autoscaling.DescribeAutoScalingGroupsInput) ([]*group, error) {
	query.MaxRecords = sdk.Int32(100)
	var groups []*group
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(p.aws.AutoScaling, &query); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain("listing Auto Scaling groups", err)
		}
		for _, described := range page.AutoScalingGroups {
			if described.Status != nil { // only a group that is being deleted has one
				continue
			}
			g := newGroup(described)
			g.role, g.owner = p.roleOf(g), p.otherOwner(g.tags)
			groups = append(groups, g)
		}
	}
	return groups, nil
}

func (p *Provider) roleOf(g *group) upgrade.Role {
	if role := p.config.group(g.name).Role; role != "" {
		return role
	}
	tagged := func(role string) bool {
		plain := strings.ToLower(g.tags["Role"])
		return g.tags.has("k8s.io/role/"+role) || plain == role || strings.HasSuffix(plain, "-"+role)
	}
	switch {
	case tagged("control-plane") || tagged("master") || tagged("apiserver"):
		return upgrade.ControlPlane
	case tagged("bastion"):
		return upgrade.Bastion
	}
	return upgrade.Worker
}

// otherOwner names another cluster that the tags give the group to, if they do.
func (p *Provider) otherOwner(t tags) string {
	var owners []string
	for key, value := range t {
		if name, ok := strings.CutPrefix(key, aws.TagClusterPrefix); ok && value == "owned" && name != p.cluster {
			owners = append(owners, name)
		}
	}
	if name := t[aws.TagLegacyCluster]; name != "" && name != p.cluster {
		owners = append(owners, name)
	}
	return upgrade.List(owners)
}
