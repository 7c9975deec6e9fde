package command_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/provider/command"
	"github.com/refit-project/refit/internal/transport/process"
)

func TestACommandCanGoOnWritingAfterItsWorkerIsKilled(t *testing.T) {
	// The worker is a second copy of this test, which is told its folder.
	if dir := os.Getenv("WORKER_DIR"); dir != "" {
		p, err := command.New(command.Config{Run: script("touch begun; " + awaitRelease + "; seq 100000 && touch finished")}, process.Runner{Dir: dir, Log: zap.NewNop()})
		require.NoError(t, err)
		require.NoError(t, p.Update(t.Context(), job))
		return
	}
	t.Parallel()
	dir := t.TempDir()
	awaitFile := func(name string) {
		require.Eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		}, patience, 10*time.Millisecond, name)
	}
	worker := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	worker.Env = append(os.Environ(), "WORKER_DIR="+dir)
	require.NoError(t, worker.Start())

	awaitFile("begun")
	require.NoError(t, worker.Process.Kill())
	require.ErrorContains(t, worker.Wait(), "killed")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "release"), nil, 0o600))
	awaitFile("finished")
}
