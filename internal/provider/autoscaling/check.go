package autoscaling

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

// report collects findings, and joins those that say the same.
type report []upgrade.Finding

func (r *report) add(check upgrade.Check, severity upgrade.Severity, group, message, advice string) {
	at := slices.IndexFunc(*r, func(f upgrade.Finding) bool { return f.Message == message })
	if at < 0 {
		at, *r = len(*r), append(*r, upgrade.Finding{Check: check, Severity: severity, Message: message, Advice: advice})
	}
	if f, object := &(*r)[at], "group/"+group; group != "" && !slices.Contains(f.Objects, object) {
		f.Objects = append(f.Objects, object)
	}
}

func (r *report) block(group, message, advice string) {
	r.add(upgrade.CheckGroups, upgrade.Blocker, group, message, advice)
}

func (r *report) warn(group, message, advice string) {
	r.add(upgrade.CheckGroups, upgrade.Warning, group, message, advice)
}

// absorb makes a finding of a final answer, and returns any other error.
func (r *report) absorb(group string, err error) error {
	if !upgrade.IsFailure(err) {
		return err
	}
	r.block(group, err.Error(), "give the worker the IAM policy in docs/aws.md")
	return nil
}

// Check implements provider.Replacing.
func (p *Provider) Check(ctx context.Context, run upgrade.Run) ([]upgrade.Finding, error) {
	var r report
	p.parameters.invalidate()
	s, err := p.lookAfresh(ctx, run)
	if err != nil {
		err = r.absorb("", err)
		return r, err
	}
	p.checkPresence(&r, s, run.Filter)
	var groups []*group
	for _, g := range s.groups {
		switch {
		case !upgrade.Admits(run.Filter.Pools, g.name) || !upgrade.Admits(run.Filter.Roles, g.role):
		case g.owner != "":
			r.add(upgrade.CheckOwnership, upgrade.Blocker, g.name, g.writable().Error(), "correct the group's cluster tags, or list only this cluster's groups in the config")
		default:
			groups = append(groups, g)
		}
	}
	for _, g := range groups {
		p.checkSettings(&r, g)
		if run.Policy.SpareWorkers > 0 && g.role == upgrade.Worker && g.weighted() {
			r.warn(g.name, fmt.Sprintf("group %s is not sized in instances, so it gets no spare workers", g.name), "raise its desired capacity yourself, if its pods need the room")
		}
		for _, check := range []func(context.Context, *report, *group) error{p.checkRefresh, p.checkReads, p.checkImage} {
			if err := r.absorb(g.name, check(ctx, &r, g)); err != nil {
				return nil, err
			}
		}
	}
	err = r.absorb("", p.checkOutsiders(ctx, &r, s, groups))
	return r, err
}

func (p *Provider) checkPresence(r *report, s *snapshot, filter upgrade.Filter) {
	if len(s.groups)+len(p.config.Groups) == 0 {
		r.block("", fmt.Sprintf("no Auto Scaling group has the tag %s%s or %s=%[2]s", aws.TagClusterPrefix, p.cluster, aws.TagLegacyCluster),
			"check aws.region and aws.clusterName, or name the groups in provider.autoScaling.groups; leave autoScaling out if another provider has all the nodes")
	}
	for _, g := range p.config.Groups {
		if s.group(g.Name) == nil && upgrade.Admits(filter.Pools, g.Name) && (g.Role == "" || upgrade.Admits(filter.Roles, g.Role)) {
			r.block(g.Name, "there is no Auto Scaling group "+g.Name, "check aws.region, the name in provider.autoScaling.groups, and that it is not a managed node group of EKS")
		}
	}
}

func (p *Provider) checkSettings(r *report, g *group) {
	for _, process := range []string{processLaunch, processTerminate} {
		if g.suspended(process) && !g.tags.has(markSuspended+process) {
			r.block(g.name, fmt.Sprintf("group %s has its %s process suspended, so it cannot replace an instance", g.name, process),
				"find out why, then run `aws autoscaling resume-processes`")
		}
	}
	if missing := g.unresolved(); missing != "" {
		r.block(g.name, fmt.Sprintf("group %s uses %s, which does not exist", g.name, missing), "point the group at a version that does")
	}
	var protected []string
	for _, i := range g.instances {
		if i.protected && i.counts() && !i.tags.has(markReplaces) && !g.reservation.includes(i) && p.config.ScaleInProtected != Replace {
			protected = append(protected, i.id)
		}
	}
	if len(protected) > 0 {
		r.warn(g.name, fmt.Sprintf("group %s protects %s from scale-in, and refit leaves protected instances alone", g.name, upgrade.List(protected)),
			"remove the protection, or set provider.autoScaling.scaleInProtected to replace")
	}
	if g.judgesByBalancers() {
		r.warn(g.name, fmt.Sprintf("group %s uses load balancer health checks, so it will not replace unhealthy instances during the run", g.name),
			"nothing, unless the run will be long: refit suspends ReplaceUnhealthy, which would terminate instances as they leave their load balancers")
	}
	if hold := g.hold(); hold != "" {
		r.warn(g.name, hold, releaseAdvice)
	}
	if was, ours := g.raisedMax(); ours {
		r.warn(g.name, fmt.Sprintf("refit raised the maximum size of group %s from %d to %d", g.name, was, g.max),
			"run `refit cleanup` once the group is small enough")
	}
}

func (p *Provider) checkRefresh(ctx context.Context, r *report, g *group) error {
	// The newest comes first, and only that one can be under way.
	query := &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &g.name}
	for pages := autoscaling.NewDescribeInstanceRefreshesPaginator(p.aws.AutoScaling, query); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx, func(o *autoscaling.Options) { o.RetryMaxAttempts = 2 }) // a plan need not wait for this
		if unavailable(err) {
			r.warn(g.name, fmt.Sprintf("AWS does not say whether group %s has an instance refresh under way", g.name), "make sure that it has none")
			return nil
		}
		if err != nil {
			return explain("reading instance refreshes", err)
		}
		if len(page.InstanceRefreshes) == 0 {
			continue
		}
		if status := string(page.InstanceRefreshes[0].Status); slices.Contains([]string{"Pending", "InProgress", "Baking", "Cancelling", "RollbackInProgress"}, status) {
			r.block(g.name, fmt.Sprintf("group %s has an instance refresh under way (%s)", g.name, status), "wait for it to end, or cancel it")
		}
		break
	}
	return nil
}

// checkReads makes the reads that would otherwise first be made with a node cordoned.
func (p *Provider) checkReads(ctx context.Context, r *report, g *group) error {
	for _, b := range g.balancers() {
		_, err := p.targetsOf(ctx, b)
		if err := r.absorb(g.name, err); err != nil {
			return err
		}
	}
	_, err := p.recent(ctx, g.name)
	return err
}
