// Package clusterapi is a provider.
package clusterapi

// Config is its block.
type Config struct{}
