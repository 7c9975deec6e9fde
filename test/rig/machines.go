package rig

import (
	"context"
	"slices"
	"sync"

	"github.com/refit-project/refit/test/sandbox"
)

// Hold keeps machines in the middle of their updates.
type Hold struct {
	rig     *Rig
	release chan struct{}

	mu   sync.Mutex
	held []string
}

// HoldUpdates lets the first updates through, and holds the later ones until Release.
func (r *Rig) HoldUpdates(letThrough int) *Hold {
	h := &Hold{rig: r, release: make(chan struct{})}
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error {
		h.mu.Lock()
		letThrough--
		hold := letThrough < 0
		if hold {
			h.held = append(h.held, call.Node)
		}
		h.mu.Unlock()
		if hold {
			select {
			case <-h.release:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return r.DefaultUpdate(ctx, call)
	})
	return h
}

// Await waits until so many updates are held, and names their nodes.
func (h *Hold) Await(count int) (nodes []string) {
	h.rig.tb().Helper()
	h.rig.Await("updates to begin", func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		nodes = slices.Clone(h.held)
		return len(nodes) >= count
	})
	return nodes
}

// AfterUpdate makes each update go as usual, and then do more. An error fails the command.
func (r *Rig) AfterUpdate(then func(context.Context, sandbox.Call) error) {
	r.OnUpdate(func(ctx context.Context, call sandbox.Call) error {
		if err := r.DefaultUpdate(ctx, call); err != nil {
			return err
		}
		return then(ctx, call)
	})
}

// Release lets every update through from now on.
func (h *Hold) Release() { close(h.release) }
