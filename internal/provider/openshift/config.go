// Package openshift is a provider.
package openshift

// Config is its block.
type Config struct{}
