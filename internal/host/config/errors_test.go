package config_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/host/config"
)

func TestABadKeyOrValueIsNamedByItsLineAndNotByAGoType(t *testing.T) {
	for setting, says := range map[string]string{
		"kubeconfg: x":                                          `unknown key "kubeconfg"`,
		"provider: {command: {Run: [x]}}":                       `unknown key "Run"`,
		"policy: {drain: {timout: 5m}}":                         `unknown key "timout"`,
		"policy: {readyTimeout: 600}":                           `"600" is not a duration such as 90s`,
		"policy: {maxUnavailable: -1}":                          `"-1" is neither a number of nodes`,
		"policy: {maxUnavailable: 0.25}":                        `"0.25" is neither a number of nodes`,
		"policy: {maxUnavailable: {value: 0}}":                  "expected a single value",
		"policy: {ungatedDaemonSets: ['a/[']}":                  `reading the pattern "a/["`,
		"policy: {ungatedDaemonSets: true}":                     "expected a list",
		"policy: {maxFailures: 10%}":                            "expected a whole number",
		"policy: {maxFailures: 0.5}":                            "expected a whole number",
		"policy: {maxFailures: '1'}":                            "expected a whole number, without quotes",
		"policy: {spareWorkers: 1.5}":                           "expected a whole number",
		"provider: {kubeadm: {ssh: {port: '22'}}}":              "expected a port number, without quotes",
		"provider: {eks: {launchTemplates: [{version: 1.30}]}}": "expected a whole number",
		"policy: {drain: {gracePeriod: 0.5}}":                   "expected a whole number",
		"policy: {drain: {force: 'true'}}":                      "expected true or false, without quotes",
		"policy: {drain: {force: maybe}}":                       "expected true or false",
		"policy: {onFailure: [pause]}":                          "expected a single value",
		"policy: {pools: [gpu]}":                                "expected a block of keys",
		"context: [a, b]":                                       "expected a single value",
		"provider: command":                                     "expected a block of keys",
		"provider: {command: {run: ./up.sh -v}}":                "expected a list",
		"provider: {command: {run: [cp, a, ~]}}":                "a list item is empty",
		"provider: {command: {run: [up, null]}}":                "a list item is empty",
		"policy: {maxFailures: 1, maxFailures: 2}":              `mapping key "maxFailures" already defined`,
	} {
		_, err := load(t, "clusters:\n  prod:\n    "+setting+"\n")
		require.ErrorContains(t, err, "refit.yaml: line 3: "+says, setting)
		assert.NotRegexp(t, `\n|unmarshal|!!|\b(config|upgrade|command)\.[A-Za-z]`, err.Error())
	}
}

func TestAFileThatIsNotOneUsableConfigIsRefused(t *testing.T) {
	manyWaivers := strings.Repeat("{check: capacity, objects: [node/a]}, ", 1000)
	for text, says := range map[string]string{
		"":                                    "no clusters are listed",
		"# to do\n":                           "no clusters are listed",
		"clusters:\n":                         "no clusters are listed",
		"clusters: [prod]":                    "line 1: expected a block of keys",
		"clusters:\n\tprod: {}":               "line 2",
		"clusters: {a/b: {}}":                 `the cluster name "a/b"`,
		smallest + "---\n" + smallest:         "line 6: a second YAML document",
		smallest + "---\n---\n" + smallest:    "line 7: a second YAML document",
		smallest + strings.Repeat("#", 1<<20): "larger than 1 MiB",

		"{g: 1, f: 1, e: 1, d: 1, c: 1, b: 1, a: 1}":                        `unknown key "c"; and 2 more`,
		"clusters: {prod: {policy: {maxUnavailable: 501}}}":                 "cluster prod: maxUnavailable is 501, and the limit is 500",
		"clusters: {prod: {policy: {pools: {gpu: {maxUnavailable: 501}}}}}": "cluster prod: pool gpu: maxUnavailable is 501",
		"clusters: {prod: {policy: {waivers: [" + manyWaivers + "]}}}":      "and the limit is 32 KiB",
		"clusters: {prod: {policy: {onFailure: retry}}}":                    `cluster prod: onFailure is "retry"`,
		"clusters: {prod: {policy: {drain: {waitFor: {selectors: ['']}}}}}": "would wait for every pod",
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, says, "%.80q", text)
	}
}

func TestAMissingFileIsNamed(t *testing.T) {
	_, err := config.Load(filepath.Join(t.TempDir(), "nowhere.yaml"))
	assert.ErrorContains(t, err, "nowhere.yaml")
}

func TestATabAsIndentationIsNamed(t *testing.T) {
	_, err := load(t, "clusters:\n\tprod: {}\n")
	require.ErrorContains(t, err, "line 2: found character that cannot start any token: indent with spaces")
}
