//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/rig"
)

func TestNoSecretGetsFromACommandIntoAnyOutputAndItsOutputIntoNoNodeOrNotice(t *testing.T) {
	r := rig.New(t, 1)
	var mu sync.Mutex
	var notices string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		mu.Lock()
		defer mu.Unlock()
		notices += string(body)
	}))
	defer receiver.Close()
	const script = `echo "withheld: [$HOOK_URL] passed: [$SLACK_URL] own: $DEPLOY_TOKEN abcdef.planted012345678"; echo disk full; exit 7`
	r.Start(rig.Config{
		Env:     []string{"HOOK_URL=" + receiver.URL + "/planted-hook", "SLACK_URL=" + receiver.URL + "/planted-slack", "DEPLOY_TOKEN=planted-token"},
		Notify:  "webhooks: [{url: {env: HOOK_URL}}], slack: [{url: {env: SLACK_URL}}]",
		Cluster: fmt.Sprintf("provider: {command: {run: [sh, -c, %q], passEnv: [SLACK_URL]}}", script),
	})

	output := r.Upgrade().Exits(1)
	assert.Contains(t, output, "withheld: [] passed: [[redacted]] own: [redacted] [redacted]")
	node, err := json.Marshal(r.Node("w1"))
	r.Must(err)
	mu.Lock()
	defer mu.Unlock()
	for where, text := range map[string]string{"the node": string(node), "the notices": notices} {
		assert.Contains(t, text, "exit status 7", where)
		assert.NotContains(t, text, "disk full", where)
	}
	places := map[string]string{"the terminal": output, "the report": r.Refit("report", "-o", "json").Exits(0), "the log": r.Worker.Output()}
	files, err := filepath.Glob(filepath.Join(r.Worker.DataDir(), "temporal.db*"))
	r.Must(err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		r.Must(err)
		places["the database"] += string(content)
	}
	for where, text := range places {
		assert.True(t, strings.Contains(text, "disk full"), "the last lines are in %s", where)
		assert.False(t, strings.Contains(text, "planted"), "a secret is in %s", where)
	}
}
