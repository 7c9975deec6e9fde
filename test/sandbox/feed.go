package sandbox

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// change is one object's step. before is nil for a new object, and after for a deleted one.
type change[T metav1.Object] struct{ before, after T }

// feed follows one core resource. Unlike an informer, which backs off for up to a minute, it is back as soon as the
// API server is. It reports a whole list as one batch, so no state is seen that never existed.
type feed[T metav1.Object] struct {
	api      rest.Interface
	resource string
	changed  func([]change[T]) // called with mu held
	stop     func()

	mu       sync.Mutex
	objects  map[types.UID]T
	revision string
}

// startFeed has reported the existing objects by the time it returns.
func startFeed[T metav1.Object](ctx context.Context, client kubernetes.Interface, resource string, changed func([]change[T])) (*feed[T], error) {
	f := &feed[T]{api: client.CoreV1().RESTClient(), resource: resource, changed: changed}
	if err := f.reload(ctx); err != nil {
		return nil, err
	}
	f.stop = background(func(ctx context.Context) {
		for sleep(ctx, 0) {
			if err := f.follow(ctx); apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
				_ = f.reload(ctx) // if this fails, the next watch expires again
			}
			sleep(ctx, 4*pollInterval)
		}
	})
	return f, nil
}

func (f *feed[T]) list(ctx context.Context) (objects map[types.UID]T, revision string, err error) {
	list, err := f.api.Get().Resource(f.resource).MaxRetries(0).Do(ctx).Get()
	if err != nil {
		return nil, "", fmt.Errorf("listing %s: %w", f.resource, err)
	}
	objects = map[types.UID]T{}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(T)
		object.SetManagedFields(nil) // a third of its weight, and an update without them keeps them
		objects[object.GetUID()] = object
		return nil
	})
	return objects, list.(metav1.ListInterface).GetResourceVersion(), err
}

func (f *feed[T]) reload(ctx context.Context) error {
	objects, revision, err := f.list(ctx)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var changes []change[T]
	for uid, before := range f.objects {
		if _, kept := objects[uid]; !kept {
			changes = append(changes, change[T]{before: before})
		}
	}
	for uid, after := range objects {
		changes = append(changes, change[T]{f.objects[uid], after})
	}
	f.objects, f.revision = objects, revision
	f.changed(changes)
	return nil
}

func (f *feed[T]) follow(ctx context.Context) error {
	options := &metav1.ListOptions{Watch: true, ResourceVersion: f.revision}
	stream, err := f.api.Get().Resource(f.resource).VersionedParams(options, scheme.ParameterCodec).MaxRetries(0).Watch(ctx)
	if err != nil {
		return err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		f.apply(event.Object.(T), event.Type == watch.Deleted)
	}
	return nil
}

func (f *feed[T]) apply(object T, deleted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	step := change[T]{before: f.objects[object.GetUID()]}
	if deleted {
		delete(f.objects, object.GetUID())
	} else {
		step.after = object
		f.objects[object.GetUID()] = object
	}
	f.revision = object.GetResourceVersion()
	f.changed([]change[T]{step})
}

func (f *feed[T]) get(uid types.UID) T {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.objects[uid]
}

// catchUp waits until the feed has reported what a live list shows now.
func (f *feed[T]) catchUp(ctx context.Context) error {
	live, revision, err := f.list(ctx)
	if err != nil {
		return err
	}
	sameVersion := func(a, b T) bool { return a.GetResourceVersion() == b.GetResourceVersion() }
	return waitFor(ctx, "the watch on "+f.resource, func(context.Context) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if maps.EqualFunc(f.objects, live, sameVersion) || etcdRevision(f.revision) >= etcdRevision(revision) {
			return nil
		}
		return fmt.Errorf("at revision %s of %s", f.revision, revision)
	})
}

func etcdRevision(resourceVersion string) int64 {
	revision, _ := strconv.ParseInt(resourceVersion, 10, 64) // always a number, with etcd behind it
	return revision
}
