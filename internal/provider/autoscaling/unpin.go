package autoscaling

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/refit-project/refit/internal/upgrade"
)

// deleteStaged removes a version that was rolled back, so that $Latest means what it did. One in use stays.
func (p *Provider) deleteStaged(ctx context.Context, pin pin) error {
	staged, err := p.findStaged(ctx, pin)
	if err != nil || staged.number == "" || staged.isDefault {
		return err
	}
	everyone, err := p.everyGroup(ctx)
	if err != nil || slices.ContainsFunc(everyone, func(g *group) bool { return g.uses(reference{pin.template, staged.number}) }) {
		return err
	}
	defer p.templates.invalidate()
	doing := fmt.Sprintf("deleting version %s of launch template %s", staged.number, pin.template)
	answer, err := p.aws.EC2.DeleteLaunchTemplateVersions(ctx, &ec2.DeleteLaunchTemplateVersionsInput{LaunchTemplateId: &pin.template, Versions: []string{staged.number}})
	if unavailable(err) || upgrade.IsFailure(explain(doing, err)) {
		return nil // nothing launches from it, because unpin holds a group whose $Latest it is
	}
	if err != nil {
		return explain(doing, err)
	}
	for _, failed := range answer.UnsuccessfullyDeletedLaunchTemplateVersions {
		if e := failed.ResponseError; e != nil && e.Code != ec2types.LaunchTemplateErrorCodeLaunchTemplateVersionDoesNotExist {
			return fmt.Errorf("%s: %s", doing, e.Code)
		}
	}
	t, err := p.someVersions(ctx, pin.template, pin.from) // the read that alignAlias will go by
	if t.resolve(aliasLatest).number == staged.number {
		return fmt.Errorf("%s: EC2 still lists it", doing)
	}
	return err
}

// unpin gives the group its alias back and drops the mark, unless the alias now means a version that refit made
// for another group. The group then stays held at its number.
func (p *Provider) unpin(ctx context.Context, run upgrade.Run, g *group, pin pin) error {
	at := slices.IndexFunc(g.launches, func(l launch) bool { return pin.covers(l.reference) })
	if at >= 0 && pin.aliased() && g.launches[at].version != pin.original {
		free, err := p.alignAlias(ctx, g, pin, g.launches[at].version)
		if err != nil {
			return err
		}
		if !free {
			return p.keepHeld(ctx, g, pin)
		}
		if err := p.point(ctx, run, g.name, pin, pin.original); err != nil {
			return err
		}
	}
	return p.unmarkGroup(ctx, g.name, pin.key())
}

func (pin pin) aliased() bool { return pin.original == aliasLatest || pin.original == aliasDefault }

// keepHeld ends a rollback, so that the next run may try the image again.
func (p *Provider) keepHeld(ctx context.Context, g *group, pin pin) error {
	if pin.state == kept {
		return nil
	}
	pin.state, pin.to, pin.image = kept, none, none
	return p.writePin(ctx, g.name, pin)
}

// alignAlias reports whether the group may follow its alias again, and moves $Default up to it if no one minds.
func (p *Provider) alignAlias(ctx context.Context, g *group, pin pin, number string) (bool, error) {
	t, err := p.someVersions(ctx, pin.template, number)
	if err != nil {
		return false, err
	}
	current, meant := t.resolve(number), t.resolve(pin.original)
	if pin.original != aliasDefault || !current.madeByRefit() || meant.compare(current) >= 0 {
		return meant.number == number || !meant.madeByRefit(), nil
	}
	everyone, err := p.everyGroup(ctx)
	if err != nil {
		return false, err
	}
	for _, other := range everyone {
		heldElsewhere := other.tags.has(pin.key()) && !other.uses(reference{pin.template, number})
		if other.name != g.name && (heldElsewhere || other.uses(reference{pin.template, aliasDefault})) {
			return false, nil
		}
	}
	defer p.templates.invalidate()
	_, err = p.aws.EC2.ModifyLaunchTemplate(ctx, &ec2.ModifyLaunchTemplateInput{LaunchTemplateId: &pin.template, DefaultVersion: &number})
	return err == nil, explain("setting the default version of launch template "+pin.template, err)
}

const releaseAdvice = "upgrade every group that shares the template to the same image, or give each a template of its own"

// hold says so if a run has ended with the group still off its alias.
func (g *group) hold() string {
	for _, pin := range g.pinsIn(kept) {
		if pin.aliased() && !g.tags.has(markPrepared) {
			return fmt.Sprintf("group %s is held at a numbered version of launch template %s, in place of %s", g.name, pin.template, pin.original)
		}
	}
	return ""
}
