package wait

import (
	"context"
	"time"
)

// restPerLook leaves a fifth of the time to the looks.
const restPerLook = 4

// Rest spaces out looks whose cost grows with the cluster, so that their share of the time does not.
type Rest struct {
	// Longest bounds each rest.
	Longest time.Duration
	until   time.Time
}

// After is called at the end of a look.
func (r *Rest) After(began time.Time) {
	r.until = time.Now().Add(min(restPerLook*time.Since(began), r.Longest))
}

// Take returns when the next look may begin.
func (r *Rest) Take(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(r.until)):
		return nil
	}
}
