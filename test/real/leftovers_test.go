//go:build real && linux

package real

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/metal"
	"github.com/refit-project/refit/test/sandbox"
)

// victimVariable makes the test below the one that is killed. It names a file, in which that says that its host is up.
const victimVariable = "REFIT_REAL_VICTIM"

func TestKilledTestsLeaveNothingBehind(t *testing.T) {
	if report := os.Getenv(victimVariable); report != "" {
		metal.NewLab(t).AddHost("w1", sandbox.OldVersion)
		require.NoError(t, os.Symlink(metal.WorkFolder(), report))
		time.Sleep(patience)
		return
	}
	self, err := os.Executable()
	require.NoError(t, err)
	only := "-test.run=^" + t.Name() + "$"

	// Each of these is the child of the one before, but for the janitor and init, which come before the last.
	for name, generation := range map[string]int{"go test": 0, "the test binary": 1, "the tests in their namespaces": 4} {
		t.Run(name, func(t *testing.T) {
			before, mounts := processes(t), readFile(t, "/proc/self/mountinfo")
			dir := t.TempDir()
			report := filepath.Join(dir, "work")
			// A shell stands in for `go test`. The last command keeps it from becoming the binary.
			goTest, err := daemon.Start(dir, append(os.Environ(), victimVariable+"="+report), "/bin/sh", "-c", `"$@"; exit`, "sh", self, only)
			require.NoError(t, err)
			t.Cleanup(goTest.Kill)

			var work string
			require.Eventually(t, func() bool {
				work, err = os.Readlink(report)
				return err == nil || goTest.Alive() != nil
			}, 3*time.Minute, 100*time.Millisecond)
			require.NoError(t, goTest.Alive())
			require.NotEmpty(t, metal.Cgroups(filepath.Base(work)))

			victim := goTest.PID()
			for range generation {
				victim = childOf(t, victim)
			}
			require.NoError(t, syscall.Kill(victim, syscall.SIGKILL))

			require.EventuallyWithT(t, func(t *assert.CollectT) {
				assert.Subset(t, before, processes(t), "processes")
			}, time.Minute, 100*time.Millisecond)
			assert.Empty(t, metal.Cgroups(filepath.Base(work)), "cgroups")
			assert.NoDirExists(t, work)
			assert.Equal(t, mounts, readFile(t, "/proc/self/mountinfo"))
		})
	}
}

// processes lists the ids of all in the tests' PID namespace, which takes in the namespaces made from it.
func processes(t require.TestingT) (ids []int) {
	entries, err := os.ReadDir("/proc")
	require.NoError(t, err)
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// childOf returns a process's oldest child.
func childOf(t *testing.T, parent int) int {
	t.Helper()
	for _, id := range processes(t) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", id)) // it may have ended
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			return id
		}
	}
	require.FailNow(t, "no child", "of process %d", parent)
	return 0
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}
