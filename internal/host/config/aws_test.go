package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestSurgeIsOnAndNoNodeGoesOutOfServiceUnlessThePolicySaysOtherwise(t *testing.T) {
	for cluster, want := range map[string][2]string{ // maxSurge, maxUnavailable
		"provider: {autoScaling: {}}":                              {"1", "0"},
		"provider: {autoScaling: {}}, policy: {maxSurge: 25%}":     {"25%", "0"},
		"provider: {autoScaling: {}}, policy: {maxSurge: 0}":       {"0", "10%"},
		"provider: {autoScaling: {}}, policy: {maxUnavailable: 2}": {"1", "2"},
		"provider: {autoScaling: {}, command: {run: [x]}}":         {"1", "10%"},
		"provider: {command: {run: [x]}}":                          {"0", "10%"},
	} {
		policy := prod(t, "clusters: {prod: {"+cluster+"}}").Policy
		assert.Equal(t, want, [2]string{policy.MaxSurge.String(), policy.MaxUnavailable.String()}, cluster)
	}
}

func TestTurningSurgeOffRaisesOnlyAMaxUnavailableThatNobodySet(t *testing.T) {
	noSurge := upgrade.Overrides{MaxSurge: &upgrade.Amount{}}
	byDefault := prod(t, "clusters: {prod: {provider: {autoScaling: {}}}}").Policy.With(noSurge)
	assert.Equal(t, "10%", byDefault.MaxUnavailable.String())
	configured := prod(t, "clusters: {prod: {provider: {autoScaling: {}}, policy: {maxUnavailable: 0}}}").Policy.With(noSurge)
	assert.ErrorContains(t, configured.ValidateBudget(true), "maxUnavailable is 0 and there is no maxSurge")
}
