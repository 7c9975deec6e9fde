//go:build bench

package bench

import (
	"cmp"
	"testing"

	"github.com/refit-project/refit/test/rig"
)

// BenchmarkOverhead is what refit adds to each node: empty ones, with instant updates, one at a time.
func BenchmarkOverhead(b *testing.B) {
	nodes := cmp.Or(*nodesFlag, 20)
	r := withEmptyNodes(b, nodes)
	run := r.upgrade("--max-unavailable", "1")
	r.upgradedAll(nodes, 1)
	r.countRequests(run)
	report(b, run.seconds/float64(nodes), "s/node", 0.5)
}

// BenchmarkScale compares what a node costs in two clusters, one of them ten times the other.
func BenchmarkScale(b *testing.B) {
	nodes := cmp.Or(*nodesFlag, 5000)
	var small costPerNode
	b.Run("small", func(b *testing.B) { small = rollEmptyNodes(b, max(1, nodes/10)) })
	b.Run("large", func(b *testing.B) {
		large := rollEmptyNodes(b, nodes)
		if small != (costPerNode{}) {
			report(b, large.seconds/small.seconds, "time/small", 1.3)
			report(b, large.requests/small.requests, "requests/small", 1.3)
			report(b, large.events/small.events, "events/small", 1.3)
		}
	})
}

type costPerNode struct{ seconds, requests, events float64 }

func rollEmptyNodes(b *testing.B, nodes int) costPerNode {
	r := withEmptyNodes(b, nodes)
	run := r.upgrade("--max-unavailable", "10%")
	r.upgradedAll(nodes, max(1, nodes/10))
	requests, fullLists := r.countRequests(run)
	histories := r.readHistories(nodes)

	n := float64(nodes)
	cost := costPerNode{run.seconds / n, float64(requests) / n, float64(histories.events) / n}
	b.ReportMetric(n, "nodes")
	b.ReportMetric(run.seconds, "s")
	b.ReportMetric(cost.seconds, "s/node")
	b.ReportMetric(cost.requests, "requests/node")
	b.ReportMetric(cost.events, "events/node")
	b.ReportMetric(float64(fullLists), "full-lists")
	b.ReportMetric(float64(histories.parentRuns), "parent-runs")
	b.ReportMetric(float64(histories.largestParent), "largest-parent-events")
	b.ReportMetric(float64(histories.largestParentBytes)/1e6, "largest-parent-MB")
	return cost
}

func withEmptyNodes(b *testing.B, nodes int) *bench {
	r := newBench(b)
	r.measure("set-up", func() {
		r.AddNodes(rig.Workers("w", "", nodes)...)
		r.start()
		r.awaitQuiet()
	})
	return r
}
