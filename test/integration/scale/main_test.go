//go:build integration

// Package scale tests what only a long run, or several workers, would meet.
package scale

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/refit-project/refit/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func historyOf(t *testing.T, temporal client.Client, workflowID, runID string) (events []*history.HistoryEvent) {
	t.Helper()
	for all := temporal.GetWorkflowHistory(t.Context(), workflowID, runID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		require.NoError(t, err)
		events = append(events, event)
	}
	return events
}
