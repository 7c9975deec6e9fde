//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

var rollFlag = flag.Int("roll", 3, "Plan: how many named nodes to upgrade after the plan")

const (
	pools             = 10
	planReplicas      = 100
	appsPerNamespace  = 10
	planLinesToLog    = 60
	workerMemoryLimit = 500
)

// BenchmarkPlan times a new worker's first plan of a large cluster. It reads the worker's peak memory then, and again
// after an upgrade of a few nodes. Temporal is external, so that the memory is the worker's own.
func BenchmarkPlan(b *testing.B) {
	seconds := figures{}
	for _, build := range builds {
		b.Run(build.name, func(b *testing.B) { seconds.add(build.name, timePlan(b, build)) })
	}
	seconds.compare(b, "plan-s", 10)
}

func timePlan(b *testing.B, build build) (seconds float64) {
	nodes, apps := cmp.Or(*nodesFlag, 5000), max(1, cmp.Or(*podsFlag, 50000)/planReplicas)
	// Five programs hold every pod, so here the sandbox cannot trade memory for CPU as it usually does.
	defer debug.SetGCPercent(debug.SetGCPercent(50))
	r := newBench(b, "GOGC=75")
	r.Programs = build.programs
	r.measure("set-up", func() {
		r.populate(nodes, apps)
		r.start(r.ExternalTemporal()...)
		r.awaitQuiet()
	})
	assert.Len(b, r.Record().LowestReady, apps, "Deployments")

	var output string
	plan := r.measure("refit plan", func() { output = r.Refit("plan", rig.Name, "--to", sandbox.NewVersion).Exits(0) })
	lines := strings.Split(strings.TrimSpace(output), "\n")
	b.Log("\n" + strings.Join(lines[:min(len(lines), planLinesToLog)], "\n"))
	r.countRequests(plan)
	b.ReportMetric(float64(len(lines)), "lines")
	report(b, r.workerPeakMB(), "MB-after-plan", workerMemoryLimit)

	var named []string
	for _, node := range rig.Workers("w", "", *rollFlag) {
		named = append(named, node.Name)
	}
	if len(named) > 0 {
		run := r.upgrade("--node", strings.Join(named, ","))
		r.countRequests(run)
		b.ReportMetric(run.seconds, "upgrade-s")
		report(b, r.workerPeakMB(), "MB-after-upgrade", workerMemoryLimit)
	}
	r.KeptPromises(min(len(named), max(1, nodes/10)))
	record := r.Record()
	assert.ElementsMatch(b, named, record.UpdatedNodes())
	for app, ready := range record.LowestReady {
		assert.GreaterOrEqual(b, ready, planReplicas*3/4, "the fewest Ready pods of %s", app)
	}
	return plan.seconds
}

// populate preloads the nodes, and copies of a specimen app whose pods go round them.
func (r *bench) populate(nodes, apps int) {
	specimen := r.growSpecimen()
	namespace := func(app int) string { return fmt.Sprint("team-", app/appsPerNamespace+1) }
	for app := 0; app < apps; app += appsPerNamespace {
		r.Must(r.Create(r.B.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace(app)}}))
	}
	workers := rig.Workers("w", "", nodes)
	for i := range workers {
		workers[i].Pool, workers[i].Zone = fmt.Sprint("pool-", i%pools+1), fmt.Sprint("zone-", i%3+1)
		workers[i].Images = pulledImages()
	}
	r.Must(r.Preload(r.B.Context(), workers, func(yield func(sandbox.Object) bool) {
		for app := range apps {
			hosts := make([]string, planReplicas)
			for i := range hosts {
				hosts[i] = workers[(app*planReplicas+i)%nodes].Name
			}
			for _, object := range r.copyOf(specimen, namespace(app), fmt.Sprint("service-", app+1), hosts) {
				if !yield(object) {
					return
				}
			}
		}
	}))
}

func pulledImages() []corev1.ContainerImage {
	images := make([]corev1.ContainerImage, 25)
	for i := range images {
		name := fmt.Sprint("sandbox.invalid/platform/image-", i)
		images[i] = corev1.ContainerImage{Names: []string{fmt.Sprintf("%s@sha256:%064x", name, i), name + ":1.2.3"}, SizeBytes: 1e8}
	}
	return images
}
