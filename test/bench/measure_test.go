//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
)

const (
	progressEvery = 30 * time.Second
	// ticksPerSecond is the unit of the times in /proc.
	ticksPerSecond = 100
)

// measurement is when some work began, and how long it took, by the clock and of the processor.
type measurement struct {
	began   time.Time
	seconds float64
	cpu     usage
}

// measure times work, and logs its progress and the CPU that it took.
func (r *bench) measure(what string, work func()) measurement {
	r.B.Helper()
	before, began := r.cpu(), time.Now()
	done, stopped := make(chan struct{}), make(chan struct{})
	defer func() {
		close(done)
		<-stopped
	}()
	go func() {
		defer close(stopped)
		for ticks := time.Tick(progressEvery); ; {
			select {
			case <-done:
				return
			case <-ticks:
				r.B.Logf("%s, after %.0f s: %d nodes updated; CPU: %s", what, time.Since(began).Seconds(), r.updated.Load(), r.cpu().since(before))
			}
		}
	}()
	work()
	took := measurement{began, time.Since(began).Seconds(), r.cpu().since(before)}
	r.B.Logf("%s took %.2f s; CPU: %s", what, took.seconds, took.cpu)
	return took
}

// usage is CPU seconds by program.
type usage map[string]float64

// cpu reads what this process and its children have used. A command counts towards its parent once it has ended.
func (r *bench) cpu() usage {
	used := usage{}
	for _, stat := range r.family() {
		name := stat.Comm
		if stat.PID == os.Getpid() {
			name = "benchmark"
		}
		used[name] += stat.CPUTime()
		used[name+"'s commands"] += float64(stat.CUTime+stat.CSTime) / ticksPerSecond
	}
	return used
}

// family is this process and its children.
func (r *bench) family() (family []procfs.ProcStat) {
	all, err := procfs.AllProcs()
	if err != nil {
		r.B.Errorf("listing processes: %v", err)
	}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && (stat.PID == os.Getpid() || stat.PPID == os.Getpid()) {
			family = append(family, stat)
		}
	}
	return family
}

func (u usage) since(before usage) usage {
	used := usage{}
	for name, seconds := range u {
		if seconds -= before[name]; seconds >= 0.05 {
			used[name] = seconds
		}
	}
	return used
}

func (u usage) String() string { return largestFirst(u, "%s %.1f s") }

func largestFirst[N int | float64](figures map[string]N, format string) string {
	names := slices.SortedFunc(maps.Keys(figures), func(a, b string) int {
		return cmp.Or(cmp.Compare(figures[b], figures[a]), cmp.Compare(a, b))
	})
	for i, name := range names {
		names[i] = fmt.Sprintf(format, name, figures[name])
	}
	return strings.Join(names, ", ")
}

// awaitQuiet waits until the servers have digested the set-up, so that it is not held against refit.
func (r *bench) awaitQuiet() {
	r.B.Helper()
	r.Await("the servers to use under a quarter of a core", func() bool {
		before, total := r.cpu(), 0.0
		time.Sleep(2 * time.Second)
		for _, seconds := range r.cpu().since(before) {
			total += seconds
		}
		return total < 0.5
	})
}

// workerPeakMB is the most memory that the worker has had resident.
func (r *bench) workerPeakMB() float64 {
	r.B.Helper()
	family := r.family()
	i := slices.IndexFunc(family, func(stat procfs.ProcStat) bool { return stat.Comm == "refit-worker" })
	require.GreaterOrEqual(r.B, i, 0, "the worker is running")
	worker, err := procfs.NewProc(family[i].PID)
	r.Must(err)
	status, err := worker.NewStatus()
	r.Must(err)
	return float64(status.VmHWM) / 1e6
}
