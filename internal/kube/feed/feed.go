// Package feed keeps a copy of one Kubernetes resource, through a list and a watch.
//
// An informer goes on answering while its watch is broken, and tries again at its leisure. A feed has no answer
// then: its next reader lists afresh, and gets the API server's error if that fails.
package feed

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
)

const (
	// watchSeconds is under the client's timeout, and bounds how long a watch that has gone silent is trusted.
	watchSeconds = 50
	// longestLag is how long a reader waits for the watch to catch up, before it lists afresh.
	longestLag = 10 * time.Second
)

// Dial returns the client with which a feed starts.
type Dial func(context.Context) (kubernetes.Interface, error)

// Feed is a copy that starts when it is first read.
type Feed[T Object] struct {
	kind     Kind[T]
	board    *Board
	starting chan struct{} // held by the reader that lists

	mu      sync.Mutex
	current *watched[T] // nil unless a watch is open
	written string      // the latest revision that readers must see
}

// watched is one list, and the watch that keeps it up to date.
type watched[T Object] struct {
	store[T]
	stop context.CancelFunc
}

// New returns a feed that announces its changes on the board.
func New[T Object](kind Kind[T], board *Board) *Feed[T] {
	return &Feed[T]{kind: kind, board: board, starting: make(chan struct{}, 1)}
}

// Read returns the copy, once it shows all that Expect was told of.
func (f *Feed[T]) Read(ctx context.Context, dial Dial) (Copy[T], error) {
	f.mu.Lock()
	written := f.written
	f.mu.Unlock()
	return f.Await(ctx, dial, func(c Copy[T]) bool { return c.Shows(written) })
}

// Glance returns the copy as it is, if there is one. It neither lists nor waits.
func (f *Feed[T]) Glance() (_ Copy[T], open bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil {
		return Copy[T]{}, false
	}
	return Copy[T]{&f.current.store}, true
}

// Expect makes later reads wait for a revision of this resource, such as that of a write.
func (f *Feed[T]) Expect(revision string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if Newer(revision, f.written) {
		f.written = revision
	}
}

// Await returns the copy once it has caught up with something that the API server has already shown.
func (f *Feed[T]) Await(ctx context.Context, dial Dial, caughtUp func(Copy[T]) bool) (Copy[T], error) {
	changes, stop := f.board.Subscribe(f.anything())
	defer stop()
	var (
		awaited *watched[T]
		lagging <-chan time.Time
	)
	for {
		w, listed, err := f.open(ctx, dial)
		if err != nil {
			return Copy[T]{}, err
		}
		if c := (Copy[T]{&w.store}); listed || caughtUp(c) {
			return c, nil
		}
		if w != awaited { // the time that another reader's list took is not held against its watch
			awaited, lagging = w, time.After(longestLag)
		}
		select {
		case <-changes:
		case <-lagging:
			f.drop(w)
		case <-ctx.Done():
			return Copy[T]{}, ctx.Err()
		}
	}
}

// Stop drops the copy. A later read starts again.
func (f *Feed[T]) Stop() {
	f.mu.Lock()
	w := f.current
	f.mu.Unlock()
	if w != nil {
		f.drop(w)
	}
}

func (f *Feed[T]) anything() Topic { return Topic(f.kind.Resource) }

// open also reports whether this very call made the list.
func (f *Feed[T]) open(ctx context.Context, dial Dial) (w *watched[T], listed bool, err error) {
	select {
	case f.starting <- struct{}{}:
		defer func() { <-f.starting }()
	case <-ctx.Done():
		return nil, false, ctx.Err()
	}
	f.mu.Lock()
	if w = f.current; w == nil {
		f.written = "" // the list will show it, and a restored etcd may never get there again
	}
	f.mu.Unlock()
	if w != nil {
		return w, false, nil
	}

	client, err := dial(ctx)
	if err != nil {
		return nil, false, err
	}
	objects, revision, err := f.kind.List(ctx, client)
	if err != nil {
		return nil, false, err
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	stream, err := f.watch(watching, client, revision)
	unwatched := f.kind.Unwatched > 0 && apierrors.IsForbidden(err)
	if err != nil && !unwatched {
		stop()
		return nil, false, fmt.Errorf("watching %s: %w", f.kind.Resource, err)
	}
	w = &watched[T]{stop: stop}
	w.fill(f.kind.Topics, objects, revision)
	f.mu.Lock()
	f.current = w
	f.mu.Unlock()
	if unwatched {
		time.AfterFunc(f.kind.Unwatched, func() { f.drop(w) })
	} else {
		go f.follow(watching, client, w, stream)
	}
	return w, true, nil
}

func (f *Feed[T]) watch(ctx context.Context, client kubernetes.Interface, revision string) (watch.Interface, error) {
	options := metav1.ListOptions{Watch: true, ResourceVersion: revision, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))}
	return f.kind.request(client, options).MaxRetries(0).Watch(ctx)
}

// follow renews a watch that has run its time. One that ends in any other way takes the copy with it.
func (f *Feed[T]) follow(ctx context.Context, client kubernetes.Interface, w *watched[T], stream watch.Interface) {
	defer f.drop(w)
	for err := error(nil); err == nil; stream, err = f.watch(ctx, client, w.latest()) {
		opened := time.Now()
		for event := range stream.ResultChan() {
			object, ok := event.Object.(T)
			if !ok { // an error
				stream.Stop()
				return
			}
			f.board.announce(append(w.apply(event.Type, f.kind.Trim(object)), f.anything())...)
		}
		if time.Since(opened) < watchSeconds*time.Second/2 {
			return
		}
	}
}

func (f *Feed[T]) drop(w *watched[T]) {
	w.stop()
	f.mu.Lock()
	if f.current == w {
		f.current = nil
	}
	f.mu.Unlock()
	f.board.announce(f.anything())
}

// Newer reports whether revision a of a resource comes after b. The empty revision comes first.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0 || a != "" && b == ""
}
