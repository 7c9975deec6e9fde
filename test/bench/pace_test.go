//go:build bench

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
	"github.com/refit-project/refit/test/sandbox/sandboxtest"
)

var (
	windowFlag   = flag.Int("window", 10, "Pace and Cancel: how many nodes at a time")
	seedFlag     = flag.Uint64("seed", 1, "Pace: the seed of the update times")
	updateFlag   = flag.Duration("update", 20*time.Second, "Pace: updates take from half of this to one and a half times it")
	podDelayFlag = flag.Duration("pod-delay", time.Second, "Pace: how long a pod takes to start, and to stop")
)

// paceReplicas is the size of each Deployment. Its budget lets a quarter of them go.
const paceReplicas = 20

// kubectlLoop gives the nodes in its arguments to xargs.
const kubectlLoop = `printf '%s\n' "$@" | xargs -P"$WINDOW" -n1 sh -ec '
	"$KUBECTL" drain --ignore-daemonsets "$1"
	REFIT_NODE="$1" "$MACHINE" update "$CONTROL_URL"
	"$KUBECTL" uncordon "$1"
' node`

// BenchmarkPace compares a roll with the floor that the machines set, and with the same work by kubectl drain.
func BenchmarkPace(b *testing.B) {
	overFloor, evictions := figures{}, figures{}
	contend := func(name string, roll func(pace) measurement) {
		b.Run(name, func(b *testing.B) {
			p := newPace(b)
			took, evicted := p.judge(roll(p))
			overFloor.add(name, took)
			evictions.add(name, evicted)
		})
	}
	for range *runsFlag {
		for _, build := range builds {
			contend(build.name, func(p pace) measurement { return p.rollWith(build) })
		}
		contend("kubectl", pace.rollWithKubectl)
	}
	overFloor.compare(b, "time/floor", 1.18)
	evictions.compare(b, "evictions/pod", 1.05)
	if refit, kubectl := overFloor.median(present.name), overFloor.median("kubectl"); refit > 0 && kubectl > 0 {
		report(b, refit/kubectl, "refit/kubectl", 1)
	}
}

// pace is a cluster with workloads, whose machines take their time.
type pace struct {
	*bench
	updates     map[string]time.Duration
	deployments int
}

func newPace(b *testing.B) pace {
	p := pace{bench: newBench(b), updates: map[string]time.Duration{}, deployments: max(1, cmp.Or(*podsFlag, 500)/paceReplicas)}
	nodes := rig.Workers("w", "", cmp.Or(*nodesFlag, 100))
	random := rand.New(rand.NewPCG(*seedFlag, 0))
	for _, node := range nodes {
		p.updates[node.Name] = time.Duration((0.5 + random.Float64()) * float64(*updateFlag))
	}
	p.updatesTake(p.updates)
	p.AddNodes(nodes...)

	var objects []sandbox.Object
	for i := range p.deployments {
		app := sandbox.Deployment(fmt.Sprint("app", i+1), paceReplicas)
		app.Spec.Template.Annotations[sandbox.StartDelay] = podDelayFlag.String()
		app.Spec.Template.Annotations[sandbox.StopDelay] = podDelayFlag.String()
		objects = append(objects, app, sandbox.BudgetMaxUnavailable(app.Name, "25%"))
	}
	p.Run(objects...)
	return p
}

func (p pace) rollWith(build build) measurement {
	p.Programs = build.programs
	p.start()
	p.awaitQuiet()
	run := p.upgrade("--max-unavailable", strconv.Itoa(*windowFlag))
	p.countRequests(run)
	return run
}

func (p pace) rollWithKubectl() measurement {
	p.Must(p.Observe(p.B.Context()))
	p.awaitQuiet()
	kubectl, err := sandbox.Tool("kubectl")
	p.Must(err)
	env := append(rig.Environment(p.B.TempDir()),
		"KUBECONFIG="+p.Kubeconfig, "KUBECTL="+kubectl, "WINDOW="+strconv.Itoa(*windowFlag),
		"MACHINE="+sandboxtest.MachineProgram(p.B), "CONTROL_URL="+p.ControlURL(), "REFIT_VERSION="+sandbox.NewVersion)
	args := append([]string{"-c", kubectlLoop, "loop"}, slices.Sorted(maps.Keys(p.updates))...)
	return p.measure("the kubectl loop", func() { rig.Exec(p.B, env, "sh", args...).Exits(0) })
}

// judge checks a roll against the observer's record, and returns its figures.
func (p pace) judge(run measurement) (overFloor, evictionsPerPod float64) {
	p.upgradedAll(len(p.updates), *windowFlag)
	record, evictions := p.Record(), 0
	assert.Len(p.B, record.LowestReady, p.deployments)
	for app, ready := range record.LowestReady {
		assert.GreaterOrEqual(p.B, ready, paceReplicas*3/4, "the fewest Ready pods of %s", app)
		evictions += record.PodsRemoved[app]
	}
	var floor float64
	for _, update := range p.updates {
		floor += update.Seconds() / float64(*windowFlag)
	}
	p.B.ReportMetric(run.seconds, "s")
	p.B.ReportMetric(floor, "floor-s")
	overFloor, evictionsPerPod = run.seconds/floor, float64(evictions)/float64(p.deployments*paceReplicas)
	p.B.ReportMetric(overFloor, "time/floor")
	p.B.ReportMetric(p.leastWithACanary().Seconds()/floor, "least/floor")
	p.B.ReportMetric(evictionsPerPod, "evictions/pod")
	return overFloor, evictionsPerPod
}

// leastWithACanary is the time of a roll in the observed order, if each node took only its pods' stop and its update.
// The first goes alone, and the second's pods have to start before the others may follow.
func (p pace) leastWithACanary() time.Duration {
	order := p.Record().UpdatedNodes()
	canary := *podDelayFlag + p.updates[order[0]]
	freeAt := slices.Repeat([]time.Duration{canary + *podDelayFlag}, *windowFlag)
	freeAt[0] = canary
	for _, node := range order[1:] {
		freeAt[0] += *podDelayFlag + p.updates[node]
		slices.Sort(freeAt)
	}
	return slices.Max(freeAt)
}
