// Package monitors runs a real Alertmanager and a real Prometheus on loopback, for the length of a test.
package monitors

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/sandbox"
)

const (
	pollInterval = 25 * time.Millisecond
	waitLimit    = time.Minute
)

// Promtool returns the path of promtool.
func Promtool(t testing.TB) string { return installed(t, "promtool") }

func installed(t testing.TB, name string) string {
	t.Helper()
	path, err := sandbox.Installed("monitoring", name)
	require.NoError(t, err)
	return path
}

// server is what the two have in common.
type server struct {
	URL string

	t            testing.TB
	dir, program string
	args         []string
	process      *daemon.Process
}

// startServer gives the program its config as JSON, which is YAML too.
func startServer(t testing.TB, program string, config any, storageFlag string, args ...string) *server {
	t.Helper()
	ports, err := daemon.FreePorts(t.Context(), 1)
	require.NoError(t, err)
	dir, address := t.TempDir(), fmt.Sprintf("127.0.0.1:%d", ports[0])
	text, err := json.Marshal(config)
	require.NoError(t, err)
	file := filepath.Join(dir, "config.yaml")
	require.NoError(t, os.WriteFile(file, text, 0o600))

	s := &server{URL: "http://" + address, t: t, dir: dir, program: installed(t, program), args: append(args,
		"--config.file="+file, storageFlag+"="+filepath.Join(dir, "data"), "--web.listen-address="+address)}
	t.Cleanup(func() {
		if s.process != nil {
			s.process.Kill()
		}
	})
	s.Start()
	return s
}

// Stop makes the server unreachable. Alertmanager keeps its silences, and forgets its alerts.
func (s *server) Stop() { s.process.Stop(syscall.SIGTERM) }

// Start brings a stopped server back, at the same URL.
func (s *server) Start() {
	s.t.Helper()
	var err error
	s.process, err = daemon.Start(s.dir, nil, s.program, s.args...)
	require.NoError(s.t, err)
	s.await("the server to be ready", func() bool { return s.call(http.MethodGet, "/-/ready", nil, nil) == nil })
}

func (s *server) await(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(waitLimit); !done(); time.Sleep(pollInterval) {
		require.NoError(s.t, s.process.Alive())
		require.True(s.t, time.Now().Before(deadline), "gave up waiting for %s:\n%s", what, s.process.Tail(10))
	}
}

// call sends and reads JSON. It shares no code with refit, so that it can witness what refit did.
func (s *server) call(method, path string, in, out any) error {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit) // not the test's, so that cleanups may call
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, &body)
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	case err != nil || out == nil:
		return err
	}
	return json.Unmarshal(answer, out)
}
