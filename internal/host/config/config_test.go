package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/host/config"
	"github.com/refit-project/refit/internal/ops/notify"
	"github.com/refit-project/refit/internal/provider/command"
	"github.com/refit-project/refit/internal/transport/secret"
	"github.com/refit-project/refit/internal/upgrade"
)

const smallest = `clusters:
  prod:
    provider:
      command:
        run: [./upgrade-node.sh]
`

func load(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "refit.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return config.Load(path)
}

func prod(t *testing.T, text string) *config.Cluster {
	t.Helper()
	loaded, err := load(t, text)
	require.NoError(t, err)
	return loaded.Clusters["prod"]
}

func TestTheSmallestConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := &config.Cluster{
		Provider: config.Provider{Command: &command.Config{Run: []string{"./upgrade-node.sh"}}},
		Policy:   upgrade.DefaultPolicy(),
	}
	for name, text := range map[string]string{
		"plain":            smallest,
		"CRLF":             strings.ReplaceAll(smallest, "\n", "\r\n"),
		"BOM":              "\uFEFF" + smallest,
		"no last newline":  strings.TrimSpace(smallest),
		"document markers": "---\n" + smallest + "---\n# the end\n",
		"JSON":             `{"clusters": {"prod": {"provider": {"command": {"run": ["./upgrade-node.sh"]}}}}}`,
		"exactly 1 MiB":    smallest + strings.Repeat("#", 1<<20-len(smallest)),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, prod(t, text)) })
	}
}

func TestSettingsReplaceTheirOwnDefaultsInTheirOwnCluster(t *testing.T) {
	loaded, err := config.Load("testdata/full.yaml")
	require.NoError(t, err)

	policy := upgrade.DefaultPolicy()
	policy.MaxUnavailable = upgrade.Amount{Value: 25, Percent: true}
	policy.MaxFailures, policy.OnFailure, policy.FailOnValidateError = 2, upgrade.PauseRun, false
	policy.Pools = map[string]upgrade.PoolPolicy{"gpu": {MaxUnavailable: &upgrade.Amount{Value: 1}}}
	policy.Drain.Timeout, policy.Drain.GracePeriod = upgrade.Duration(90*time.Minute), 30
	policy.Drain.ScratchVolumes, policy.Drain.WaitFor.Selectors = upgrade.Patterns{"ci/*"}, []string{"app=backup"}
	policy.Waivers = []upgrade.Waiver{{Check: upgrade.CheckBudgetImpossible, Objects: upgrade.Patterns{"poddisruptionbudget/db/*"}, Reason: "déjà vu"}}
	assert.Equal(t, policy, loaded.Clusters["prod"].Policy)
	assert.Equal(t, upgrade.DefaultPolicy(), loaded.Clusters["staging"].Policy)

	assert.Equal(t, &command.Config{
		Run:     []string{"./upgrade-node.sh", "--channel", "1.30", "yes"}, // as written, not as a number or a boolean
		Timeout: new(upgrade.Duration(20 * time.Minute)),
		Reboots: new(true),
	}, loaded.Clusters["prod"].Provider.Command)
	assert.Equal(t, notify.Config{
		Webhooks:   []notify.Webhook{{URL: secret.Source{Env: "WEBHOOK_URL"}, SigningSecret: secret.Source{File: "webhook.secret"}}},
		Slack:      []notify.Slack{{URL: secret.Source{Env: "SLACK_URL"}}},
		TemporalUI: "https://temporal.example.com",
	}, loaded.Notify)
}

func TestAnEmptyBlockOrValueKeepsTheDefaults(t *testing.T) {
	for _, cluster := range []string{
		"", "{}", "{policy: }", "{provider: }", "{provider: {command: }}", "{policy: {drain: }}",
		"{policy: {maxUnavailable: , failOnDrainError: , drain: {timeout: , gracePeriod: }}}",
	} {
		assert.Equal(t, &config.Cluster{Policy: upgrade.DefaultPolicy()}, prod(t, "notify:\nclusters:\n  prod: "+cluster), cluster)
	}
}

func TestClustersCanShareSettingsThroughAnchors(t *testing.T) {
	cluster := prod(t, "clusters:\n  test: &base {context: a, policy: {maxUnavailable: 3}}\n  prod: {<<: *base, context: b}\n")
	assert.Equal(t, "b", cluster.Context)
	assert.Equal(t, upgrade.DefaultPolicy().With(upgrade.Overrides{MaxUnavailable: &upgrade.Amount{Value: 3}}), cluster.Policy)
}

func TestAKubeconfigIsFoundFromHomeOrFromTheConfigsFolder(t *testing.T) {
	t.Setenv("HOME", "/home/operator")
	loaded, err := load(t, "clusters: {a: {kubeconfig: ~/a}, b: {kubeconfig: kube/b}, c: {kubeconfig: /etc/c}, d: {}}")
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(loaded.Dir, "refit.yaml"))
	for name, want := range map[string]string{"a": "/home/operator/a", "b": filepath.Join(loaded.Dir, "kube/b"), "c": "/etc/c", "d": ""} {
		assert.Equal(t, want, loaded.Clusters[name].Kubeconfig)
	}
}
