//go:build integration

// Package unattended_test runs the built programs with what surrounds an upgrade, against a real Alertmanager and Prometheus.
package unattended_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// withProvider adds the command provider to other keys of a cluster's block.
func withProvider(r *rig.Rig, format string, args ...any) string {
	return fmt.Sprintf("provider: {command: {run: [%q, update, %q], reboots: false}}, ", sandboxtest.MachineProgram(r.T), r.ControlURL()) + fmt.Sprintf(format, args...)
}

// awaitWait waits until the run, or its first node in flight, says that it waits for the text.
func awaitWait(r *rig.Rig, text string) (status upgrade.Status) {
	r.T.Helper()
	r.Await("the run to wait for "+text, func() bool {
		if status = r.Status(); status.Outcome != "" {
			r.T.Fatalf("the run ended %s: %s", status.Outcome, status.Reason)
		}
		return strings.Contains(status.WaitingFor, text) || len(status.InFlight) > 0 && strings.Contains(status.InFlight[0].WaitingFor, text)
	})
	return status
}
