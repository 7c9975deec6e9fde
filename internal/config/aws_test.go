package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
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
