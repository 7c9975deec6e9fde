package terminal_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/terminal"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/golden"
)

var (
	from = upgrade.Version{Major: 1, Minor: 33, Patch: 4}
	to   = upgrade.Version{Major: 1, Minor: 34, Patch: 3}
	// start is in the local zone, as the times that are shown are.
	start = time.Date(2026, 1, 2, 9, 0, 0, 0, time.FixedZone("", 3600))
)

func writes(t *testing.T, name string, write func(io.Writer)) {
	t.Helper()
	var got strings.Builder
	write(&got)
	golden.Equal(t, name, got.String())
}

func TestTextFromElsewhereCannotSteerTheTerminal(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[2Jcleared":        "[2Jcleared",
		"\x1b]0;title\a":        "]0;title",
		"50%\r100%\b\x00\x7f":   "50%100%",
		"\u009b2J \u202egnp.sh": "2J gnp.sh",
		"\x9b2J":                "\uFFFD2J",
		"nœud 节点":               "nœud 节点",
		"one\r\n✔ completed":    "one\n    | ✔ completed",
	} {
		var got strings.Builder
		terminal.Error(&got, errors.New(text))
		assert.Equal(t, "✗ "+want+"\n", got.String())
	}
}

// TestMain keeps the machine's zone out of the golden files.
func TestMain(m *testing.M) {
	time.Local = start.Location()
	m.Run()
}
