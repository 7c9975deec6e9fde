//go:build bench

package bench

import (
	"cmp"
	"flag"
	"slices"
	"testing"

	"github.com/refit-project/refit/test/rig"
)

var postgresFlag = flag.Bool("postgres", false, "Overhead and Scale: use an external Temporal with PostgreSQL")

// BenchmarkOverhead is what refit adds to each node: empty ones, with instant updates, one at a time.
func BenchmarkOverhead(b *testing.B) {
	nodes, perNode := cmp.Or(*nodesFlag, 20), figures{}
	for range *runsFlag {
		for _, build := range builds {
			b.Run(build.name, func(b *testing.B) {
				r := withEmptyNodes(b, build, nodes)
				run := r.upgrade("--max-unavailable", "1")
				r.upgradedAll(nodes, 1)
				r.countRequests(run)
				b.ReportMetric(run.seconds/float64(nodes), "s/node")
				perNode.add(build.name, run.seconds/float64(nodes))
			})
		}
	}
	perNode.compare(b, "s/node", 0.3)
}

// BenchmarkScale compares what a node costs in two clusters, one of them ten times the other.
func BenchmarkScale(b *testing.B) {
	nodes, perNode := cmp.Or(*nodesFlag, 5000), figures{}
	for _, build := range builds {
		b.Run(build.name, func(b *testing.B) {
			small, large := compareSizes(b, nodes, func(b *testing.B, nodes int) costPerNode {
				r := withEmptyNodes(b, build, nodes)
				run := r.upgrade("--max-unavailable", "10%")
				r.upgradedAll(nodes, max(1, nodes/10))
				return r.costOf(run, nodes)
			})
			perNode[build.name] = []float64{small.seconds, large.seconds}
		})
	}
	b.Logf("seconds a node, small and large: %s", perNode)
}

func compareSizes(b *testing.B, nodes int, roll func(b *testing.B, nodes int) costPerNode) (small, large costPerNode) {
	var smalls []costPerNode // a short run varies by a tenth, which a long one evens out
	for range *runsFlag {
		b.Run("small", func(b *testing.B) { smalls = append(smalls, roll(b, max(1, nodes/10))) })
	}
	if slices.SortFunc(smalls, func(a, b costPerNode) int { return cmp.Compare(a.seconds, b.seconds) }); len(smalls) > 0 {
		small = smalls[len(smalls)/2]
	}
	b.Run("large", func(b *testing.B) { large = roll(b, nodes) })
	if small.seconds > 0 && large.seconds > 0 {
		report(b, large.seconds/small.seconds, "time/small", 1.3)
		report(b, large.cpu/small.cpu, "CPU/small", 1.3)
		report(b, large.requests/small.requests, "requests/small", 1.3)
		report(b, large.events/small.events, "events/small", 1.3)
	}
	return small, large
}

// costPerNode has the worker's CPU seconds, with those of its Temporal if that is embedded.
type costPerNode struct{ seconds, cpu, requests, events float64 }

func (r *bench) costOf(run measurement, nodes int) costPerNode {
	requests, fullLists := r.countRequests(run)
	histories := r.readHistories(nodes)

	b, n := r.B, float64(nodes)
	cost := costPerNode{run.seconds / n, run.cpu["refit-worker"] / n, float64(requests) / n, float64(histories.events) / n}
	b.ReportMetric(n, "nodes")
	b.ReportMetric(run.seconds, "s")
	b.ReportMetric(cost.seconds, "s/node")
	b.ReportMetric(cost.cpu, "CPU-s/node")
	b.ReportMetric(cost.requests, "requests/node")
	b.ReportMetric(cost.events, "events/node")
	b.ReportMetric(float64(fullLists), "full-lists")
	b.ReportMetric(float64(histories.parentRuns), "parent-runs")
	b.ReportMetric(float64(histories.largestParent), "largest-parent-events")
	b.ReportMetric(float64(histories.largestParentBytes)/1e6, "largest-parent-MB")
	return cost
}

func withEmptyNodes(b *testing.B, build build, nodes int) *bench {
	r := newBench(b)
	r.Programs = build.programs
	r.measure("set-up", func() {
		r.AddNodes(rig.Workers("w", "", nodes)...)
		if *postgresFlag {
			r.start(temporalOnPostgreSQL(r.Rig)...)
		} else {
			r.start()
		}
		r.awaitQuiet()
	})
	return r
}
