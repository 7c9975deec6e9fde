// Package kubeadm is a provider.
package kubeadm

// Config is its block.
type Config struct{}
