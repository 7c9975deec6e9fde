package sandbox

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

// Preload builds a large cluster in a fraction of the time that the API would take. It stops the control plane, writes
// Ready workers and ready-made objects straight into etcd, as a restore from a backup would, and starts it again.
// Nothing admits or completes the objects, so each must be whole, with its UID and status.
func (c *Cluster) Preload(ctx context.Context, workers []Node, objects iter.Seq[Object]) error {
	etcd, err := grpc.NewClient(strings.TrimPrefix(c.plane.etcdURL, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return fmt.Errorf("connecting to etcd: %w", err)
	}
	defer etcd.Close()
	c.StopAPIServer()

	var writes errgroup.Group
	writes.SetLimit(64)
	write := func(object Object) { writes.Go(func() error { return put(ctx, etcd, object) }) }
	for _, worker := range workers {
		k, node := c.fleet.newKubelet(worker)
		k.uid = uuid.NewUUID()
		node.UID, node.CreationTimestamp = k.uid, metav1.Now()
		// The controller manager would otherwise add these, with a request for each node.
		node.Labels["beta.kubernetes.io/os"] = node.Labels[corev1.LabelOSStable]
		node.Labels["beta.kubernetes.io/arch"] = node.Labels[corev1.LabelArchStable]
		lease := k.lease()
		lease.UID, lease.CreationTimestamp = uuid.NewUUID(), node.CreationTimestamp
		write(node)
		write(lease)
		c.fleet.run(k)
	}
	for object := range objects {
		write(object)
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return waitFor(ctx, "the kubelets to see their nodes", func(context.Context) error {
		if len(workers) > 0 && c.fleet.nodes.get(c.Kubelet(workers[len(workers)-1].Name).uid) == nil {
			return errors.New("their watch has not caught up")
		}
		return nil
	})
}

// put stores an object as the API server does.
func put(ctx context.Context, etcd *grpc.ClientConn, object Object) error {
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return err
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])
	object.SetResourceVersion("")
	value, err := runtime.Encode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), object)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", object.GetName(), err)
	}
	resource, _ := meta.UnsafeGuessKindToResource(kinds[0])
	if resource.Resource == "nodes" {
		resource.Resource = "minions"
	}
	key := path.Join("/registry", resource.Resource, object.GetNamespace(), object.GetName())

	// The two fields of a PutRequest are not worth a dependency on etcd's modules.
	fields := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), key)
	fields = protowire.AppendBytes(protowire.AppendTag(fields, 2, protowire.BytesType), value)
	request := &emptypb.Empty{}
	request.ProtoReflect().SetUnknown(fields)
	if err := etcd.Invoke(ctx, "/etcdserverpb.KV/Put", request, &emptypb.Empty{}); err != nil {
		return fmt.Errorf("writing %s to etcd: %w", key, err)
	}
	return nil
}
