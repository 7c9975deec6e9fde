package sandbox

import "context"

// UpgradeMember moves one control-plane node's mirror pods, and the real control plane if they were the last to move.
func (c *Cluster) UpgradeMember(ctx context.Context, node, version string) error {
	return c.upgradeMembers(ctx, version, func(name string) bool { return name == node })
}

// RestartKubelet gives the kubelet a version, and changes nothing else. The observer records it as an update.
func (c *Cluster) RestartKubelet(ctx context.Context, node, version string) error {
	call := Call{Node: node, Version: version}
	k, err := c.called(call)
	if err != nil {
		return err
	}
	c.recordUpdate(ctx, call)
	return k.SetVersion(ctx, version)
}
