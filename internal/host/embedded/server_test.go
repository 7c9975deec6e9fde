package embedded_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/refit-project/refit/internal/host/embedded"
)

func TestServesWorkflowsPromptlyAndQuietly(t *testing.T) {
	core, logs := observer.New(zap.DebugLevel)
	server := start(t, embedded.Options{DataDir: t.TempDir(), Log: zap.New(core)})
	c := dial(t, server.Address())
	stopWork := work(t, c)

	napping, retrying := execute(t, c, "naps", naps), execute(t, c, "retry", retry)
	require.Less(t, result[time.Duration](t, napping), 800*time.Millisecond)
	require.Less(t, result[time.Duration](t, retrying), patience/2)

	stopWork()
	server.Stop()
	require.Empty(t, logs.All())
}

func TestHistoriesAreKeptNinetyDays(t *testing.T) {
	server := start(t, embedded.Options{DataDir: t.TempDir(), Namespace: "upgrades"})

	ns, err := dial(t, server.Address()).WorkflowService().DescribeNamespace(t.Context(),
		&workflowservice.DescribeNamespaceRequest{Namespace: "upgrades"})

	require.NoError(t, err)
	require.Equal(t, 90*24*time.Hour, ns.GetConfig().GetWorkflowExecutionRetentionTtl().AsDuration())
}

func TestDataStaysPrivateInsideADirectoryOfAnyName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "what? #1 100%")
	start(t, embedded.Options{DataDir: dir})

	for name, want := range map[string]os.FileMode{".": 0o700, "temporal.db": 0o600, "temporal.db-wal": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestASecondServerOnTheSameDataIsRefused(t *testing.T) {
	dir := t.TempDir()
	first := start(t, embedded.Options{DataDir: dir})

	_, err := embedded.Start(t.Context(), embedded.Options{DataDir: dir, Port: portOf(first.Address())})

	require.EqualError(t, err, "another worker is using "+dir+": stop it, or choose another directory with --data-dir")
}

func TestAnUnusablePortNamesItsFlag(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	busy := portOf(listener.Addr().String())
	inUse := fmt.Sprintf("port %d is already in use: stop what listens there, or choose another with ", busy)

	// One directory serves every case, which shows that a failed start lets go of it.
	dir := t.TempDir()
	for want, opts := range map[string]embedded.Options{
		inUse + "--port":                {DataDir: dir, Port: busy},
		inUse + "--ui-port":             {DataDir: dir, UIPort: busy},
		"--port and --ui-port are both": {DataDir: dir, Port: busy, UIPort: busy},
		"opening --port 70000":          {DataDir: dir, Port: 70000},
	} {
		_, err := embedded.Start(t.Context(), opts)
		require.ErrorContains(t, err, want)
	}
}

func TestACancelledStartLetsGoOfTheData(t *testing.T) {
	opts := embedded.Options{DataDir: t.TempDir()}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	_, err := embedded.Start(ctx, opts)

	require.ErrorIs(t, err, context.Canceled)
	start(t, opts)
}

func portOf(address string) int {
	return int(netip.MustParseAddrPort(address).Port())
}
