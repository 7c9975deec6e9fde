package histories

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/activities"
	"github.com/refit-project/refit/internal/client/journal"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestANodesTrailHasEachStepOnceWhetherOrNotItWasTakenAtOnce(t *testing.T) {
	recorded := journal.History{Events: read(t, pathOf("node-upgraded")).GetEvents()}
	trail := recorded.Extend(upgrade.Trail{})
	var steps []string
	for _, answer := range trail.Answers {
		steps = append(steps, answer.Activity)
	}
	require.Equal(t, []string{
		"NodeSmokeBaseline", "Cordon", "Drain", "BeginUpdate", "UpdateMachine", "AwaitReady", "AwaitUsable",
		"ConfirmStable", "AwaitUsable", "SmokeTestNode", "Uncordon", "AwaitWorkloads", "ValidateCluster",
	}, steps)
	assert.True(t, trail.Committed)

	var cordoned activities.Cordoned
	require.NoError(t, json.Unmarshal(trail.Answers[slices.Index(steps, "Cordon")].Result, &cordoned))
	assert.NotEmpty(t, cordoned.Before.UID)
}
