package karpenter

import (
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
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestSuccessorsThatAreAskedForTogetherDoNotTakeTheSameRoom(t *testing.T) {
	const surges = 8
	var (
		mu            sync.Mutex
		claims, marks []string
	)
	for i := range surges {
		id := fmt.Sprint("i-", i)
		marks = append(marks, fmt.Sprintf("%q: %q", markSuccessor+suffixFor(id), id))
		claims = append(claims, fmt.Sprintf(`{"metadata": {"labels": {%q: "main"}}, "status": {"providerID": "aws:///a/%s"}}`, labelPool, id))
	}
	api := http.NewServeMux()
	api.HandleFunc("GET /apis/"+nodePools, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"items": [{"metadata": {"name": "main", "annotations": {%s}}, "spec": {"limits": {"nodes": "%d"}, "template": {"spec": {}}}}]}`, strings.Join(marks, ","), surges+1)
	})
	api.HandleFunc("/apis/"+nodeClaims, func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if created, _ := io.ReadAll(request.Body); len(created) > 0 {
			claims = append(claims, string(created))
		}
		_, _ = fmt.Fprintf(w, `{"items": [%s]}`, strings.Join(claims, ","))
	})
	server := httptest.NewServer(api)
	defer server.Close()
	p := &Provider{source: kube.Source{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}}
	require.NoError(t, os.WriteFile(p.source.Kubeconfig, fmt.Appendf(nil,
		`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL), 0o600))

	var turns sync.WaitGroup
	for i := range surges {
		turns.Go(func() {
			_, _, err := p.Successor(t.Context(), upgrade.Run{}, fmt.Sprint("i-", i))
			assert.NoError(t, err)
		})
	}
	turns.Wait()
	assert.Len(t, claims, surges+1)
}
