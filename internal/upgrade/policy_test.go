package upgrade_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestEveryOverrideChangesItsOwnSettingAndNoOther(t *testing.T) {
	const second = upgrade.Duration(time.Second)
	cases := map[string]struct {
		json string
		set  func(*upgrade.Policy)
	}{
		"maxUnavailable":       {`3`, func(p *upgrade.Policy) { p.MaxUnavailable = upgrade.Amount{Value: 3} }},
		"maxSurge":             {`"25%"`, func(p *upgrade.Policy) { p.MaxSurge = upgrade.Amount{Value: 25, Percent: true} }},
		"startDeadline":        {`"1s"`, func(p *upgrade.Policy) { p.StartDeadline = upgrade.Duration(time.Second) }},
		"spareWorkers":         {`2`, func(p *upgrade.Policy) { p.SpareWorkers = 2 }},
		"bastionInterval":      {`"1s"`, func(p *upgrade.Policy) { p.BastionInterval = second }},
		"topologyKey":          {`"zone"`, func(p *upgrade.Policy) { p.TopologyKey = "zone" }},
		"drainTimeout":         {`"1s"`, func(p *upgrade.Policy) { p.Drain.Timeout = second }},
		"cordonOnly":           {`true`, func(p *upgrade.Policy) { p.Drain.CordonOnly = true }},
		"drainForce":           {`true`, func(p *upgrade.Policy) { p.Drain.Force = true }},
		"deleteEmptyDirData":   {`true`, func(p *upgrade.Policy) { p.Drain.DeleteEmptyDirData = true }},
		"gracePeriod":          {`0`, func(p *upgrade.Policy) { p.Drain.GracePeriod = 0 }},
		"ignoreDaemonSets":     {`false`, func(p *upgrade.Policy) { p.Drain.IgnoreDaemonSets = false }},
		"handoff":              {`true`, func(p *upgrade.Policy) { p.Drain.Handoff = upgrade.HandoffRequired }},
		"readyTimeout":         {`"1s"`, func(p *upgrade.Policy) { p.ReadyTimeout = second }},
		"validationTimeout":    {`"1s"`, func(p *upgrade.Policy) { p.ValidationTimeout = second }},
		"postDrainDelay":       {`"1s"`, func(p *upgrade.Policy) { p.PostDrainDelay = second }},
		"stabilityPeriod":      {`"1s"`, func(p *upgrade.Policy) { p.StabilityPeriod = second }},
		"controlPlaneInterval": {`"1s"`, func(p *upgrade.Policy) { p.ControlPlaneInterval = second }},
		"nodeInterval":         {`"1s"`, func(p *upgrade.Policy) { p.NodeInterval = second }},
		"maxFailures":          {`2`, func(p *upgrade.Policy) { p.MaxFailures = 2 }},
		"onFailure":            {`"pause"`, func(p *upgrade.Policy) { p.OnFailure = upgrade.PauseRun }},
		"failOnDrainError":     {`false`, func(p *upgrade.Policy) { p.FailOnDrainError = false }},
		"failOnValidateError":  {`false`, func(p *upgrade.Policy) { p.FailOnValidateError = false }},
	}
	require.Len(t, cases, reflect.TypeFor[upgrade.Overrides]().NumField(), "each field of Overrides needs a case")

	for key, c := range cases {
		request, err := readRequest(fmt.Sprintf(`{"version": "1.34.3", "policy": {%q: %s}}`, key, c.json))
		require.NoError(t, err, key)
		want := upgrade.DefaultPolicy()
		c.set(&want)
		require.NotEqual(t, upgrade.DefaultPolicy(), want, key)
		assert.Equal(t, want, upgrade.DefaultPolicy().With(overTheWire(t, request).Policy), key)
	}
}

func overTheWire[T any](t *testing.T, sent T) (received T) {
	t.Helper()
	data, err := json.Marshal(sent)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &received))
	return received
}

func TestTheDefaultPolicyLosesNoDataAndBypassesNothing(t *testing.T) {
	policy := overTheWire(t, upgrade.DefaultPolicy())
	require.NoError(t, policy.Validate())
	assert.Equal(t, "10%", policy.MaxUnavailable.String())
	assert.False(t, policy.Drain.Force || policy.Drain.DeleteEmptyDirData || policy.Drain.CordonOnly)
	assert.True(t, policy.FailOnDrainError && policy.FailOnValidateError)
	assert.Negative(t, policy.Drain.GracePeriod, "0 would kill pods at once")
	assert.Zero(t, policy.Drain.Escalate)
	assert.Zero(t, policy.MaxFailures)
}

func TestAPolicyThatMakesNoSenseIsRefused(t *testing.T) {
	for says, change := range map[string]func(*upgrade.Policy){
		"drain.waitFor.timeout":    func(p *upgrade.Policy) { p.Drain.WaitFor.Timeout = 0 },
		"would begin after 15m0s":  func(p *upgrade.Policy) { p.Drain.Escalate.DeletePodsAfter = p.Drain.Timeout },
		"would begin after 30m0s":  func(p *upgrade.Policy) { p.Drain.Escalate.StripFinalizersAfter = 2 * p.Drain.Timeout },
		"names no objects":         func(p *upgrade.Policy) { p.Waivers = []upgrade.Waiver{{Check: upgrade.CheckCapacity}} },
		"check that can be waived": func(p *upgrade.Policy) { p.Waivers = []upgrade.Waiver{{Check: upgrade.CheckLock}} },
	} {
		policy := upgrade.DefaultPolicy()
		change(&policy)
		assert.ErrorContains(t, policy.Validate(), says)
	}
}
