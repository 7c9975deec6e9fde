package conformance

import (
	"context"
	"slices"
	"sync"
)

// Meter records a platform's work on one part of a cluster, and holds it up when the suite asks. Its zero value is ready.
type Meter struct {
	mu      sync.Mutex
	begun   []string
	held    int
	release chan struct{}
}

// Work is called by the platform whenever it sets about changing something, such as a machine, with that thing's
// name. The change must not take effect until Work has returned nil.
func (m *Meter) Work(ctx context.Context, name string) error {
	m.mu.Lock()
	m.begun = append(m.begun, name)
	release := m.release
	m.held++
	m.mu.Unlock()
	if release == nil {
		return nil
	}
	select {
	case <-release:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Begun names the work so far, in order.
func (m *Meter) Begun() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.begun)
}

// Hold holds up the work that begins from now on.
func (m *Meter) Hold() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.held, m.release = 0, make(chan struct{})
}

// Holding reports whether any work is being held up.
func (m *Meter) Holding() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.release != nil && m.held > 0
}

// Release lets all work through.
func (m *Meter) Release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.release != nil {
		close(m.release)
		m.release = nil
	}
}
