//go:build integration

// Package observe tests what a worker tells the outside: its notifications, metrics and health.
package observe

import (
	"testing"

	"github.com/refit-project/refit/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
