package notify_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/ops/notify"
	"github.com/refit-project/refit/internal/transport/secret"
	"github.com/refit-project/refit/internal/upgrade"
)

var note = upgrade.Notification{
	ID: "id-1-started", Event: "started", Cluster: "prod", Version: upgrade.Version{Major: 1, Minor: 34, Patch: 3},
	UpgradeID: "id", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Message: "upgrade of prod started",
	WorkflowID: "refit/prod", RunID: "run",
}

func saved(t *testing.T, value string) secret.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "value")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+value+"\r\n"), 0o600))
	return secret.Source{File: path}
}

// receiver has a URL with the word hush in it.
func receiver(t *testing.T, handle http.HandlerFunc) secret.Source {
	t.Helper()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return saved(t, server.URL+"/hush?key=hush")
}

// answering gives the codes in turn, and then 200.
func answering(t *testing.T, codes ...int) (secret.Source, *atomic.Int32) {
	t.Helper()
	var calls atomic.Int32
	return receiver(t, func(w http.ResponseWriter, r *http.Request) {
		if call := int(calls.Add(1)); call <= len(codes) {
			http.Redirect(w, r, r.RequestURI, codes[call-1])
		}
	}), &calls
}

func notifier(t *testing.T, config notify.Config) *notify.Notifier {
	t.Helper()
	n, err := notify.New(config, "", zap.NewNop())
	require.NoError(t, err)
	return n
}

func toSlack(t *testing.T, urls ...secret.Source) *notify.Notifier {
	t.Helper()
	var config notify.Config
	for _, url := range urls {
		config.Slack = append(config.Slack, notify.Slack{URL: url})
	}
	return notifier(t, config)
}

func missed(t *testing.T, n *notify.Notifier) notify.Undelivered {
	t.Helper()
	undelivered, ok := errors.AsType[*notify.Undelivered](n.Post(t.Context(), note))
	require.True(t, ok)
	return *undelivered
}

func TestARetryGoesOnlyToThoseThatMayStillTakeIt(t *testing.T) {
	good, goodCalls := answering(t)
	gone, goneCalls := answering(t, http.StatusGone)
	shaky, shakyCalls := answering(t, http.StatusBadGateway)
	n := toSlack(t, good, gone, shaky)
	calls := func() []int32 { return []int32{goodCalls.Load(), goneCalls.Load(), shakyCalls.Load()} }

	const refused = "posting to slack 2: it answered with status 410"
	assert.Equal(t, notify.Undelivered{Reason: refused + "; posting to slack 3: it answered with status 502"}, missed(t, n))
	assert.Equal(t, notify.Undelivered{Reason: refused, Final: true}, missed(t, n))
	assert.Equal(t, []int32{1, 1, 2}, calls())

	next := note
	next.ID = "id-2-paused"
	require.NoError(t, n.Post(t.Context(), next))
	assert.Equal(t, []int32{2, 2, 3}, calls())
}

func TestRefusalsAndRedirectsAreFinal(t *testing.T) {
	for code, final := range map[int]bool{301: true, 302: true, 307: true, 400: true, 404: true, 408: false, 429: false, 500: false, 503: false} {
		url, _ := answering(t, code)
		assert.Equal(t, final, missed(t, toSlack(t, url)).Final, code)
	}
}

func TestAThrottledReceiverIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	throttled := func(header string) notify.Undelivered {
		return missed(t, toSlack(t, receiver(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		})))
	}
	const reason = "posting to slack 1: it answered with status 429"
	assert.Equal(t, notify.Undelivered{Reason: reason, RetryAfter: 30 * time.Second}, throttled("30"))
	assert.Equal(t, notify.Undelivered{Reason: reason}, throttled("-1"))
	for _, long := range []string{"31", "99999999999999999999999", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)} {
		assert.Equal(t, notify.Undelivered{Reason: reason + ", and asked for a wait of more than 30s", Final: true}, throttled(long))
	}
}

func TestAFailureIsToldInWordsOfOurOwn(t *testing.T) {
	dead := httptest.NewServer(nil)
	dead.Close()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	badRedirect := receiver(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/hush%zz") // net/http's error quotes this
		w.WriteHeader(http.StatusFound)
	})
	for url, reason := range map[secret.Source]string{
		saved(t, dead.URL+"/hush"):      "connection refused",
		saved(t, untrusted.URL+"/hush"): "its TLS certificate could not be verified",
		badRedirect:                     "the connection ended without a valid HTTP answer",
	} {
		assert.Equal(t, notify.Undelivered{Reason: "posting to slack 1: " + reason}, missed(t, toSlack(t, url)))
	}
}

func TestASilentReceiverDoesNotHoldUpTheOthers(t *testing.T) {
	delivered := make(chan struct{})
	slow := receiver(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice that the client has gone
		select {
		case <-delivered:
		case <-r.Context().Done():
		}
	})
	assert.NoError(t, toSlack(t, slow, receiver(t, func(http.ResponseWriter, *http.Request) { close(delivered) })).Post(t.Context(), note))
}

func TestARotatedURLTakesEffectAtOnce(t *testing.T) {
	old, oldCalls := answering(t)
	rotated, rotatedCalls := answering(t)
	n := toSlack(t, old)
	require.NoError(t, os.Rename(rotated.File, old.File))
	require.NoError(t, n.Post(t.Context(), note))
	assert.Equal(t, []int32{0, 1}, []int32{oldCalls.Load(), rotatedCalls.Load()})
}

func TestABadConfigIsRefusedWithoutShowingItsSecrets(t *testing.T) {
	t.Setenv("EMPTY", "")
	refused := func(config notify.Config, says string) {
		_, err := notify.New(config, "", zap.NewNop())
		require.ErrorContains(t, err, says)
		assert.NotContains(t, err.Error(), "hush")
	}
	for url, says := range map[secret.Source]string{
		{}:                                   "give either {env: NAME} or {file: PATH}",
		{Env: "EMPTY"}:                       "the environment variable EMPTY is empty",
		{Env: "http://127.0.0.1/hush"}:       "env takes the name",
		saved(t, "127.0.0.1/hush"):           "it is not of the form",
		saved(t, "ftp://127.0.0.1/hush"):     "it is not of the form",
		saved(t, "http://127.0.0.1/hush%zz"): "it is not of the form",
	} {
		refused(notify.Config{Slack: []notify.Slack{{URL: url}}}, "slack 1: url: "+says)
	}
	for key, says := range map[secret.Source]string{
		{Env: "whsec_hush"}:                                 "env takes the name",
		{File: "whsec_hush"}:                                "env takes the name",
		saved(t, "whsec_hush"):                              "it must be whsec_",
		saved(t, "hushhushhushhushhushhushhushhush"):        "it must be whsec_",
		saved(t, "whsec_hushhushhushhushhushhushhushhush!"): "it must be whsec_",
	} {
		refused(notify.Config{Webhooks: []notify.Webhook{{URL: saved(t, "http://127.0.0.1/"), SigningSecret: key}}}, "webhook 1: signingSecret: "+says)
	}
	for _, ui := range []string{"127.0.0.1:8233", "http://me:hush@127.0.0.1", "http://127.0.0.1/?key=hush", "http://127.0.0.1/#hush"} {
		refused(notify.Config{TemporalUI: ui}, "temporalUI: ")
	}
}
