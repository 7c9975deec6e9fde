package kube_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/kube"
)

func sourceWith(t *testing.T, users string) kube.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, []byte(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}], users: [`+users+`]}`), 0o600))
	return kube.Source{Kubeconfig: path}
}

func TestABadKubeconfigIsNamedAndNotQuoted(t *testing.T) {
	for users, says := range map[string]string{
		"{name: u, user: {token: planted}}, {name: u, user: {token: planted}}": `duplicate name "u"`,
		"{name: u, user: {token: !!int planted}}":                              "is not a valid one",
		"{name: u, user: {client-key-data: planted!}}":                         "illegal base64 data",
	} {
		source := sourceWith(t, users)
		_, errPin := source.Pin()
		_, errConnect := source.Connect()
		for _, err := range []error{errPin, errConnect} {
			assert.ErrorContains(t, err, says)
			assert.NotContains(t, fmt.Sprint(err), "planted")
		}
	}
}

func TestACredentialPluginThatHangsDoesNotOutlastTheRequest(t *testing.T) {
	dir := t.TempDir()
	source := sourceWith(t, fmt.Sprintf(`{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never,
command: sh, args: [-c, 'while [ -d "$0" ]; do sleep 0.1; done', %q]}}}`, dir))
	cluster, err := source.Connect()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err = cluster.UID(ctx)
	assert.ErrorContains(t, err, "no answer from the credential plugin sh")
}
