//go:build bench

package bench

import (
	"flag"
	"fmt"
	"testing"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

var (
	seedsFlag     = flag.Int("seeds", 200, "Forecast: how many clusters to generate")
	firstSeedFlag = flag.Int("first-seed", 1, "Forecast and Faults: the first seed")
)

// BenchmarkForecast compares the plan's forecast with rolls of generated clusters, many of which are nearly full.
func BenchmarkForecast(b *testing.B) {
	var stuck, missedDeadlocks, missedOutages, falseRefusals float64
	var listed, spared int
	for seed := *firstSeedFlag; seed < *firstSeedFlag+*seedsFlag; seed++ {
		b.Run(fmt.Sprint(seed), func(b *testing.B) {
			trial := (&rig.Rig{B: b, Cluster: sandboxtest.Borrow(b)}).TryForecast(uint64(seed), 3)
			if trial.Stuck {
				stuck++
			}
			listed, spared = listed+trial.Listed, spared+trial.Spared
			b.Logf("refused: %t, stuck: %t, missed outages: %v, listed: %d, spared: %d, reruns: %d",
				trial.Refused, trial.Stuck, trial.MissedOutages, trial.Listed, trial.Spared, trial.Reruns)
			switch {
			case trial.Stuck && !trial.Refused:
				missedDeadlocks++
			case trial.Refused && !trial.Stuck:
				falseRefusals++
			case len(trial.MissedOutages) > 0:
				missedOutages++
			default:
				return
			}
			b.Log(trial.Story)
		})
	}
	b.Logf("%g of %d rolls got stuck; of %d listed interruptions, %d did not come", stuck, *seedsFlag, listed, spared)
	report(b, missedDeadlocks, "missed-deadlocks", 0)
	report(b, missedOutages, "missed-outages", 0)
	report(b, 100*falseRefusals/float64(*seedsFlag), "%-false-refusals", 2)
}
