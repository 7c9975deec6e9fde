package autoscaling

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/refit-project/refit/internal/upgrade"
)

// Surge implements provider.Replacing. Detaching needs no room under the group's maximum, and writes no size
// that an autoscaler could have changed meanwhile.
func (p *Provider) Surge(ctx context.Context, run upgrade.Run, id string) error {
	s, i, err := p.lookAtInstance(ctx, run, id)
	switch {
	case err != nil || i == nil || i.leaving():
		return err
	case i.request.step == returning:
		return fmt.Errorf("instance %s is still being put back into group %s", id, i.group.name)
	case !i.member():
		return nil
	}
	if err := p.writeRequest(ctx, run, s, i, surged); err != nil {
		return err
	}
	defer p.snapshots.invalidate()
	_, err = p.aws.AutoScaling.DetachInstances(ctx, &autoscaling.DetachInstancesInput{
		AutoScalingGroupName: &i.group.name, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: sdk.Bool(false),
	})
	switch {
	case invalid(err, "not part of"):
		return nil
	case invalid(err, "not in"): // as in "is not in InService or Standby"
		return fmt.Errorf("instance %s cannot be detached until it is in service: %w", id, err)
	}
	return p.retractIfFinal(ctx, i, explain("detaching "+id, err))
}

// retractIfFinal takes back a new request whose change AWS has refused.
func (p *Provider) retractIfFinal(ctx context.Context, i *instance, err error) error {
	if upgrade.IsFailure(err) && i.request.step == "" {
		return errors.Join(err, p.unmarkInstances(ctx, []string{markRequest}, i.id))
	}
	return err
}

// Remove implements provider.Replacing. It names the instance, so that the group never picks one.
func (p *Provider) Remove(ctx context.Context, run upgrade.Run, id string) (string, error) {
	s, i, err := p.lookAtInstance(ctx, run, id)
	switch {
	case err != nil || i == nil || i.gone():
		return "", err
	case i.leaving():
	case i.detached():
		err = p.terminate(ctx, id)
	default:
		if err = p.writeRequest(ctx, run, s, i, removed); err == nil {
			err = p.retractIfFinal(ctx, i, explain("terminating "+id, p.terminateMember(ctx, id, false)))
		}
	}
	if err != nil {
		return "", err
	}
	return i.ending(), nil
}

func (i *instance) ending() string {
	if i.lifecycle == "Terminating:Wait" {
		return fmt.Sprintf("a lifecycle hook of group %s to let %s terminate", i.group.name, i.id)
	}
	return fmt.Sprintf("instance %s to terminate", i.id)
}

// terminate is for an instance that does not count towards its group's size.
func (p *Provider) terminate(ctx context.Context, id string) error {
	defer p.snapshots.invalidate()
	if _, err := p.aws.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}}); err != nil {
		return explain("terminating "+id, err)
	}
	p.unseen.noteTerminated(id)
	return nil
}

// terminateMember returns the SDK's own error.
func (p *Provider) terminateMember(ctx context.Context, id string, shrink bool) error {
	defer p.snapshots.invalidate()
	_, err := p.aws.AutoScaling.TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &id, ShouldDecrementDesiredCapacity: &shrink},
		func(o *autoscaling.Options) {
			if shrink { // the call has no token, and a blind repeat could shrink the group twice
				o.Retryer, o.RetryMaxAttempts = sdk.NopRetryer{}, 0
			}
		})
	if invalid(err, "not found") { // it has left the group, and the next snapshot says how
		return nil
	}
	if err == nil {
		p.unseen.noteTerminated(id)
	}
	return err
}
