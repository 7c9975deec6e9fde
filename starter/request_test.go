package starter

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
)

func parse(t *testing.T, line string) upgrade.Request {
	t.Helper()
	var flags requestFlags
	set := pflag.NewFlagSet("refit", pflag.ContinueOnError)
	flags.register(set)
	require.NoError(t, set.Parse(strings.Fields("--to 1.34.3 "+line)))
	request, err := flags.build(set.Args())
	require.NoError(t, err)
	return request
}

func assertJSON(t *testing.T, want string, got any) {
	t.Helper()
	data, err := json.Marshal(got)
	require.NoError(t, err)
	assert.JSONEq(t, want, string(data))
}

func TestFlagsThatAreNotGivenLeaveTheClustersPolicyAlone(t *testing.T) {
	assertJSON(t, `{"cluster": "prod", "version": "v1.34.3"}`, parse(t, "prod"))
}

func TestFiltersAndSwitchesReachTheRequest(t *testing.T) {
	assertJSON(t, `{
		"cluster": "", "version": "v1.34.3", "force": true, "interactive": true, "skipChecks": ["capacity", "webhooks"],
		"filter": {"pools": ["a", "b", "c"], "roles": ["worker"], "nodes": ["w1"]}
	}`, parse(t, "--pool a,b --pool c --role worker --node w1 --force -i --skip-check capacity,webhooks"))
}

func TestEveryOverrideHasAFlagOfItsOwn(t *testing.T) {
	cases := map[string]string{
		"--max-unavailable 25%":          `{"maxUnavailable": "25%"}`,
		"--topology-key zone":            `{"topologyKey": "zone"}`,
		"--max-failures 0":               `{"maxFailures": 0}`,
		"--on-failure pause":             `{"onFailure": "pause"}`,
		"--drain-timeout 90s":            `{"drainTimeout": "1m30s"}`,
		"--drain-force":                  `{"drainForce": true}`,
		"--delete-emptydir-data":         `{"deleteEmptyDirData": true}`,
		"--grace-period -1":              `{"gracePeriod": -1}`,
		"--ignore-daemonsets=false":      `{"ignoreDaemonSets": false}`,
		"--handoff":                      `{"handoff": true}`,
		"--cordon-only":                  `{"cordonOnly": true}`,
		"--fail-on-drain-error=false":    `{"failOnDrainError": false}`,
		"--ready-timeout 1s":             `{"readyTimeout": "1s"}`,
		"--validation-timeout 1s":        `{"validationTimeout": "1s"}`,
		"--fail-on-validate-error=false": `{"failOnValidateError": false}`,
		"--post-drain-delay 1s":          `{"postDrainDelay": "1s"}`,
		"--stability-period 1s":          `{"stabilityPeriod": "1s"}`,
		"--control-plane-interval 1s":    `{"controlPlaneInterval": "1s"}`,
		"--start-deadline 2h":            `{"startDeadline": "2h0m0s"}`,
		"--spare-workers 1":              `{"spareWorkers": 1}`,
		"--max-surge 2":                  `{"maxSurge": "2"}`,
		"--bastion-interval 1s":          `{"bastionInterval": "1s"}`,
		"--node-interval 0":              `{"nodeInterval": "0s"}`,
	}
	require.Len(t, cases, reflect.TypeFor[upgrade.Overrides]().NumField(), "each field of Overrides needs a flag")
	for line, want := range cases {
		assertJSON(t, want, parse(t, line).Policy)
	}
}

func TestKopsNamesMeanTheSame(t *testing.T) {
	for kops, ours := range map[string]string{
		"--instance-group a --pool b":          "--pool a,b",
		"--instance-group-roles Master,Node":   "--role control-plane,worker",
		"--instance-group-roles ControlPlane":  "--role control-plane",
		"--instance-group-roles control-plane": "--role control-plane",
		"--master-interval 15s":                "--control-plane-interval 15s",
	} {
		assert.Equal(t, parse(t, ours), parse(t, kops), kops)
	}
}
