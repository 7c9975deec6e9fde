package wait

import (
	"context"
	"sync"
	"time"
)

// A gap between two ticks that is longer than longestGap means that the process was not running.
const (
	tick       = 500 * time.Millisecond
	longestGap = 3 * time.Second
)

// stopwatch stands still while the process does, as when a laptop sleeps. A node is not to blame for that.
type stopwatch struct {
	mu      sync.Mutex
	last    time.Time
	elapsed time.Duration
}

// startStopwatch runs one until ctx ends.
func startStopwatch(ctx context.Context, elapsed time.Duration) *stopwatch {
	s := &stopwatch{last: time.Now(), elapsed: elapsed}
	go func() {
		for ticks := time.Tick(tick); ctx.Err() == nil; {
			select {
			case <-ticks:
				s.read()
			case <-ctx.Done():
			}
		}
	}()
	return s
}

func (s *stopwatch) read() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gap := time.Since(s.last); gap < longestGap {
		s.elapsed += gap
	}
	s.last = time.Now()
	return s.elapsed
}
