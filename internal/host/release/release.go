// Package release says which build of refit this is.
package release

import "runtime/debug"

// version is set by `make dist` and the Dockerfile.
var version string

// Version is a release's, or else the one that go made of the commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
