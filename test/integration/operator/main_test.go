//go:build integration

// Package operator tests what an operator installs and looks at: the archives, the manifests, and the Temporal UI.
package operator

import (
	"testing"

	"github.com/refit-project/refit/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
