//go:build bench

package bench

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/refit-project/refit/test/checkout"
)

var runsFlag = flag.Int("runs", 3, "Pace, Overhead and Scale's small cluster: of how many runs each figure is the median")

// build is the folder of refit's programs.
type build struct{ name, programs string }

// Times depend on the machine, so each is taken of the last release too. BENCH=Overhead/refit leaves that out.
var (
	present  = build{"refit", checkout.Path("bin")}
	released = build{"released", checkout.Path("bin", "released")}
	builds   = []build{present, released}
)

// figures are those of each contender's runs, by its name.
type figures map[string][]float64

func (f figures) add(name string, figure float64) { f[name] = append(f[name], figure) }

func (f figures) String() string {
	var texts []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		texts = append(texts, fmt.Sprintf("%s %.3f", name, f[name]))
	}
	return strings.Join(texts, ", ")
}

// median is 0 for a contender that was left out.
func (f figures) median(name string) float64 {
	if len(f[name]) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(f[name]))[len(f[name])/2]
}

// compare reports the present build's median beside its target, and beside the release's.
func (f figures) compare(b *testing.B, unit string, target float64) {
	b.Helper()
	now, then := f.median(present.name), f.median(released.name)
	if now > 0 {
		report(b, now, unit, target)
	}
	if now > 0 && then > 0 {
		b.Logf("%s: %.3f times the release's %.3f; all runs: %s", unit, now/then, then, f)
	}
}
