//go:build integration

package observe

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
)

type post struct {
	http.Header
	body []byte
	at   time.Time
}

// receiver answers its nth post as told. Its URL has the word hush in every part that can hold a secret.
func receiver(t *testing.T, answer func(n int, w http.ResponseWriter, r *http.Request)) (url string, posts func() []post) {
	t.Helper()
	var (
		mu       sync.Mutex
		received []post
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		received = append(received, post{r.Header, body, time.Now()})
		answer(len(received), w, r)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//hush:hush@", 1) + "/hush?key=hush", func() []post {
		mu.Lock()
		defer mu.Unlock()
		return received
	}
}

func TestBadReceiversCostTheGoodOnesNothingAndLeakNoSecret(t *testing.T) {
	r := rig.New(t, 1)
	accept := func(int, http.ResponseWriter, *http.Request) {}
	slack, toSlack := receiver(t, accept)
	signed, toSigned := receiver(t, accept)
	throttled, toThrottled := receiver(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		if n == 1 {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	revoked, toRevoked := receiver(t, func(_ int, w http.ResponseWriter, r *http.Request) { http.Error(w, r.RequestURI, http.StatusNotFound) })
	failing, toFailing := receiver(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.RequestURI, http.StatusBadGateway)
	})
	garbled, _ := receiver(t, func(_ int, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/hush%zz")
		w.WriteHeader(http.StatusFound)
	})
	dead := httptest.NewServer(nil)
	dead.Close()
	r.Start(rig.Config{
		Notify: `slack: [{url: {env: SLACK}}, {url: {env: THROTTLED}}, {url: {env: REVOKED}}], webhooks: [` +
			`{url: {env: SIGNED}, signingSecret: {env: KEY}}, {url: {env: FAILING}, signingSecret: {env: KEY}}, {url: {env: GARBLED}}, {url: {env: DEAD}}]`,
		Env: []string{
			"SLACK=" + slack, "THROTTLED=" + throttled, "REVOKED=" + revoked, "SIGNED=" + signed, "FAILING=" + failing, "GARBLED=" + garbled,
			"DEAD=" + dead.URL + "/hush", "KEY=whsec_" + strings.Repeat("hush", 8), "TEMPORAL_NAMESPACE=ops",
		},
		Args: []string{"--log-level", "debug"},
	})

	output := r.Upgrade().Exits(0) + r.Refit("status").Exits(0) + r.Refit("status", "-o", "json").Exits(0)
	require.Len(t, toSigned(), 2, "started and completed, once each")
	assert.Len(t, toSlack(), 2)
	assert.Len(t, toRevoked(), 2)
	assert.Len(t, toFailing(), 6)
	require.Len(t, toThrottled(), 3)
	assert.GreaterOrEqual(t, toThrottled()[1].at.Sub(toThrottled()[0].at), 3*time.Second)
	assert.Equal(t, toFailing()[0].body, toFailing()[2].body)

	var last struct {
		upgrade.Notification
		Link string
	}
	require.NoError(t, json.Unmarshal(toSigned()[1].body, &last))
	assert.EqualValues(t, upgrade.Completed, last.Event)
	assert.Equal(t, last.ID, toSigned()[1].Get("webhook-id"))
	assert.NotEmpty(t, toSigned()[1].Get("webhook-signature"))
	run := "/namespaces/ops/workflows/refit%2Fprod"
	assert.Equal(t, r.Worker.UI+run+"/"+r.Status().UpgradeID+"/history", last.Link)
	assert.Contains(t, string(toSlack()[1].body), last.Link)

	history := histories(t, r.Worker, "refit/prod", upgrade.NodeWorkflowID("refit/prod", "w1"))
	require.Contains(t, history, last.Message, "payloads can be read")
	for _, text := range []string{history, r.Worker.Output()} {
		require.Contains(t, text, "posting to webhook 4: connection refused")
		require.Contains(t, text, "posting to slack 3: it answered with status 404")
	}
	for name, text := range map[string]string{"the history": history, "the log": r.Worker.Output(), "the CLI's output": output} {
		for _, secret := range []string{"hush", dead.Listener.Addr().String()} {
			assert.False(t, strings.Contains(text, secret), "%s holds %s", name, secret)
		}
	}
}

// histories returns events as they are stored, where payloads are plain JSON and not base64.
func histories(t *testing.T, worker *rig.Worker, workflowIDs ...string) string {
	t.Helper()
	temporal, err := client.DialContext(t.Context(), client.Options{HostPort: worker.Address, Namespace: "ops"})
	require.NoError(t, err)
	defer temporal.Close()
	var all []byte
	for _, id := range workflowIDs {
		for events := temporal.GetWorkflowHistory(t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			require.NoError(t, err)
			stored, err := event.Marshal()
			require.NoError(t, err)
			all = append(all, stored...)
		}
	}
	return string(all)
}
