// Package eks is a provider.
package eks

// Config is its block.
type Config struct{}
