package kube

import (
	"context"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/refit-project/refit/internal/kube/feed"
)

var attachmentKind = feed.Kind[*storagev1.VolumeAttachment]{
	API:      func(client kubernetes.Interface) rest.Interface { return client.StorageV1().RESTClient() },
	Resource: "volumeattachments", Unwatched: time.Second,
	Trim: func(attachment *storagev1.VolumeAttachment) *storagev1.VolumeAttachment {
		return &storagev1.VolumeAttachment{ObjectMeta: nameOnly(attachment), Spec: attachment.Spec}
	},
	Topics: func(attachment *storagev1.VolumeAttachment) []feed.Topic {
		return []feed.Topic{OnNode(attachment.Spec.NodeName)}
	},
}

// AttachedTo names the PersistentVolumes that are attached to a node.
func (v *View) AttachedTo(ctx context.Context, node string) (volumes []string, err error) {
	attachments, err := v.attachments.Read(ctx, v.dial)
	if err != nil {
		return nil, err
	}
	for _, attachment := range inNameOrder(attachments.In(OnNode(node))) {
		if volume := attachment.Spec.Source.PersistentVolumeName; volume != nil {
			volumes = append(volumes, *volume)
		}
	}
	return volumes, nil
}
