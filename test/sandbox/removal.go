package sandbox

import "context"

// RecordRemoval has the observer note, as it does for an update, whether a node that is about to be destroyed was drained.
func (c *Cluster) RecordRemoval(ctx context.Context, node string) {
	c.recordUpdate(ctx, Call{Node: node})
}
