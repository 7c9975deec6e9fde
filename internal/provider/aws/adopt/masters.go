package adopt

import (
	"context"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

func (a *Adopter) stopMasters(ctx context.Context, record *Record) (string, error) {
	masters, err := a.readUnmoved(ctx, record, tags.Instance, record.masterIDs())
	if err != nil {
		return "", err
	}
	return a.stop(ctx, masters)
}

func (a *Adopter) stop(ctx context.Context, masters []*tags.Resource) (string, error) {
	// One that is still pending cannot be stopped yet.
	running := tags.IDs(upgrade.Where(masters, func(i *tags.Resource) bool { return i.Instance.State.Name == types.InstanceStateNameRunning }))
	if len(running) > 0 {
		if _, err := a.clients.EC2.StopInstances(ctx, &ec2.StopInstancesInput{InstanceIds: running}); err != nil {
			return "", tags.Explain("stopping "+upgrade.List(running), err)
		}
	}
	up := tags.IDs(upgrade.Where(masters, func(i *tags.Resource) bool { return i.Instance.State.Name != types.InstanceStateNameStopped }))
	if len(up) == 0 {
		return "", nil
	}
	return named("master", up) + " to stop", nil
}

// detachVolumes never forces, and never takes a volume from an instance that is not a stopped master.
func (a *Adopter) detachVolumes(ctx context.Context, record *Record) (string, error) {
	masters, err := a.readUnmoved(ctx, record, tags.Instance, record.masterIDs())
	if err != nil {
		return "", err
	}
	// Someone may have started one during a pause.
	if wait, err := a.stop(ctx, masters); wait != "" || err != nil {
		return wait, err
	}
	volumes, err := a.readUnmoved(ctx, record, tags.Volume, record.masterVolumes())
	if err != nil {
		return "", err
	}
	var attached []string
	for _, volume := range volumes {
		for _, attachment := range volume.Volume.Attachments {
			if !slices.Contains(tags.IDs(masters), sdk.ToString(attachment.InstanceId)) || attachment.State == types.VolumeAttachmentStateDetached {
				continue
			}
			attached = append(attached, volume.ID)
			if attachment.State == types.VolumeAttachmentStateDetaching {
				continue
			}
			_, err := a.clients.EC2.DetachVolume(ctx, &ec2.DetachVolumeInput{VolumeId: &volume.ID, InstanceId: attachment.InstanceId, Device: attachment.Device})
			// AWS goes on saying IncorrectState for a while after an instance shows as stopped.
			if err != nil && aws.ErrorCode(err) != "IncorrectState" {
				return "", tags.Explain("detaching "+volume.ID, err)
			}
		}
	}
	if len(attached) == 0 {
		return "", nil
	}
	return named("volume", attached) + " to detach", nil
}
