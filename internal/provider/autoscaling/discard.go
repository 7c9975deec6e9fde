package autoscaling

import (
	"context"
	"errors"
	"strconv"

	"github.com/refit-project/refit/internal/upgrade"
)

// Discard implements provider.Replacing. One call both ends the instance and shrinks the group.
func (p *Provider) Discard(ctx context.Context, run upgrade.Run, surplus string) (string, error) {
	s, i, err := p.lookAtInstance(ctx, run, surplus)
	if err != nil || i == nil {
		return "", err
	}
	if !i.gone() && (i.leaving() || s.justDiscarded(i)) {
		return i.ending(), nil
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	if err := p.finishResizing(ctx, run, i.group.name); err != nil {
		return "", err
	}
	if s, i, err = p.lookAtInstance(ctx, run, surplus); err != nil || i == nil {
		return "", err
	}
	switch {
	case i.gone():
		return "", p.closeDiscard(ctx, run, s, i)
	case i.leaving() || s.justDiscarded(i):
		return i.ending(), nil
	case !i.tags.has(markReplaces):
		return "", upgrade.Failf(upgrade.UpdateFailed, "instance %s is not surplus: refit did not have it launched", surplus)
	}
	if err := p.markInstances(ctx, tags{markGroup: i.group.name, markDiscarded: strconv.FormatInt(s.now, 10)}, surplus); err != nil {
		return "", err
	}
	// If the minimum has been raised meanwhile, the group does want this many.
	err = p.terminateMember(ctx, surplus, i.group.desired > i.group.min)
	if refused(err) {
		return "", errors.Join(explain("terminating "+surplus, err), p.unmarkInstances(ctx, []string{markDiscarded}, surplus))
	}
	return i.ending(), explain("terminating "+surplus, err)
}

// justDiscarded reports whether a termination may have been accepted, and not show yet.
func (s *snapshot) justDiscarded(i *instance) bool {
	var at int64
	return i.tags.scan(markDiscarded, "%d", &at) && s.now < at+doubt
}

// closeDiscard settles the instance that stayed. A surplus that died by itself did not shrink the group, and
// settles nothing.
func (p *Provider) closeDiscard(ctx context.Context, run upgrade.Run, s *snapshot, surplus *instance) error {
	if !surplus.tags.has(markDiscarded) {
		return nil
	}
	if old := s.instances[surplus.tags[markReplaces]]; old != nil && old.request.step == returning {
		if err := p.settle(ctx, run, old.group.name, old.id); err != nil {
			return err
		}
	}
	return p.unmarkInstances(ctx, []string{markReplaces, markDiscarded}, surplus.id)
}
