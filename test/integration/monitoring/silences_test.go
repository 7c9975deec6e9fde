//go:build integration

package monitoring_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/monitors"
)

const silencing = `{alertmanager: {url: %s}, silences: {}}`

func only(t *testing.T, am *monitors.Alertmanager) monitors.Silence {
	t.Helper()
	active := am.ActiveSilences()
	require.Len(t, active, 1)
	return active[0]
}

func TestSilencesFollowThePhasesAndNeverHideACriticalAlert(t *testing.T) {
	t.Parallel()
	am, ctx := monitors.StartAlertmanager(t), t.Context()
	m := monitor(t, "prod", `{alertmanager: {url: %s}, health: {matchers: [cluster!=staging]}, silences: {}}`, am.URL)
	am.Fire(alert("Critical", "critical", "namespace", "kube-system"))
	am.Fire(alert("System", "warning", "namespace", "kube-system"))
	am.Fire(alert("Node", "info"))
	am.Fire(alert("Shop", "warning", "namespace", "shop"))
	am.Fire(alert("Elsewhere", "warning", "cluster", "staging"))
	require.NoError(t, m.CheckSilences(ctx))

	require.NoError(t, m.Keep(ctx, upgrade.SilenceControlPlane, "run-1"))
	assert.Equal(t, []string{"Critical", "Elsewhere", "Shop"}, am.Unsilenced())
	made := only(t, am)
	assert.WithinDuration(t, time.Now().Add(30*time.Minute), made.EndsAt, 10*time.Second)

	am.Stop()
	require.Error(t, m.CheckSilences(ctx))
	require.Error(t, m.Keep(ctx, upgrade.NoSilence, "run-1"))
	am.Start()
	require.NoError(t, m.Keep(ctx, upgrade.SilenceControlPlane, "run-1"))
	assert.Equal(t, made.ID, only(t, am).ID)
	assert.True(t, only(t, am).EndsAt.After(made.EndsAt), "it was extended")

	am.Fire(alert("Critical", "critical"))
	am.Fire(alert("Shop", "warning", "namespace", "shop"))
	require.NoError(t, m.Keep(ctx, upgrade.SilenceWorkers, "run-1"))
	assert.Equal(t, []string{"Critical"}, am.Unsilenced())
	assert.Equal(t, "refit is upgrading prod: workers (upgrade run-1)", only(t, am).Comment)

	for range 2 {
		require.NoError(t, m.Keep(ctx, upgrade.NoSilence, "run-1"))
		assert.Equal(t, []string{"Critical", "Shop"}, am.Unsilenced())
	}
	assert.Len(t, am.Silences(), 2, "one was ever made for each phase")
}

func TestLeftoversAreExpiredAndNobodyElsesSilence(t *testing.T) {
	t.Parallel()
	am, ctx := monitors.StartAlertmanager(t), t.Context()
	m := monitor(t, "prod", silencing, am.URL)
	require.NoError(t, m.Keep(ctx, upgrade.SilenceWorkers, "run-2"))
	ours := only(t, am)
	am.AddSilence(ours.CreatedBy, ours.Comment, ours.Matchers...)
	am.AddSilence(ours.CreatedBy, "refit is upgrading prod: workers (upgrade run-1)", ours.Matchers...)
	am.AddSilence("on-call", ours.Comment, ours.Matchers...)
	require.NoError(t, monitor(t, "prod-2", silencing, am.URL).Keep(ctx, upgrade.SilenceWorkers, "run-2"))
	creators := func() (names []string) {
		for _, s := range am.ActiveSilences() {
			names = append(names, s.CreatedBy)
		}
		return names
	}

	require.NoError(t, m.Keep(ctx, upgrade.SilenceWorkers, "run-2"))
	assert.ElementsMatch(t, []string{"refit/prod", "refit/prod-2", "on-call"}, creators())
	require.NoError(t, m.Keep(ctx, upgrade.NoSilence, "run-3"))
	assert.ElementsMatch(t, []string{"refit/prod-2", "on-call"}, creators())
}

func TestRetriesMakeOneSilenceAndTheOldOneStaysUntilTheNewOneIsThere(t *testing.T) {
	t.Parallel()
	am, ctx := monitors.StartAlertmanager(t), t.Context()
	var loseAnswer, refuse atomic.Bool
	m := monitor(t, "prod", silencing, inFrontOf(t, am.URL, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch write := r.Method == http.MethodPost; {
		case write && loseAnswer.Swap(false):
			server.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		case write && refuse.Swap(false):
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			server.ServeHTTP(w, r)
		}
	}))
	loseAnswer.Store(true)
	require.ErrorContains(t, m.Keep(ctx, upgrade.SilenceControlPlane, "run-1"), "502")
	require.NoError(t, m.Keep(ctx, upgrade.SilenceControlPlane, "run-1"))
	require.Len(t, am.Silences(), 1)

	refuse.Store(true)
	require.ErrorContains(t, m.Keep(ctx, upgrade.SilenceWorkers, "run-1"), "503")
	assert.Contains(t, only(t, am).Comment, "control-plane")

	var overlapping errgroup.Group
	for range 8 {
		overlapping.Go(func() error { return m.Keep(ctx, upgrade.SilenceWorkers, "run-1") })
	}
	require.NoError(t, overlapping.Wait())
	assert.Contains(t, only(t, am).Comment, "workers")
	assert.Len(t, am.Silences(), 2)
}

func TestASilenceEndsByItselfAndComesBackWhenItIsKeptAgain(t *testing.T) {
	t.Parallel()
	am, ctx := monitors.StartAlertmanager(t), t.Context()
	m := monitor(t, "prod", `{alertmanager: {url: %s}, silences: {lifetime: 5s}}`, am.URL)
	require.NoError(t, m.Keep(ctx, upgrade.SilenceWorkers, "run-1"))
	first := only(t, am)
	require.Eventually(t, func() bool { return len(am.ActiveSilences()) == 0 }, 20*time.Second, 100*time.Millisecond)

	require.NoError(t, m.Keep(ctx, upgrade.SilenceWorkers, "run-1"))
	assert.NotEqual(t, first.ID, only(t, am).ID)

	edited := monitor(t, "prod", `{alertmanager: {url: %s}, silences: {workers: [team=shop]}}`, am.URL)
	require.NoError(t, edited.Keep(ctx, upgrade.SilenceWorkers, "run-1"))
	assert.Equal(t, []monitors.Matcher{is("team", "shop")}, only(t, am).Matchers)
}
