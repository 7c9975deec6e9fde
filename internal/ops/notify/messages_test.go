package notify_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/ops/notify"
	"github.com/refit-project/refit/internal/transport/secret"
)

type post struct {
	http.Header
	body string
}

func inbox(t *testing.T) (secret.Source, <-chan post) {
	t.Helper()
	posts := make(chan post, 1)
	return receiver(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "POST /hush?key=hush application/json", r.Method+" "+r.RequestURI+" "+r.Header.Get("Content-Type"))
		body, _ := io.ReadAll(r.Body)
		posts <- post{r.Header, string(body)}
		w.WriteHeader(http.StatusNoContent)
	}), posts
}

func TestAWebhookGetsSignedJSON(t *testing.T) {
	url, posts := inbox(t)
	key := []byte("twenty-four bytes or more")
	n := notifier(t, notify.Config{Webhooks: []notify.Webhook{{URL: url, SigningSecret: saved(t, "whsec_"+base64.StdEncoding.EncodeToString(key))}}})
	n.LinkTo("http://127.0.0.1:8233", "default")
	require.NoError(t, n.Post(t.Context(), note))

	got := <-posts
	assert.JSONEq(t, `{"id": "id-1-started", "event": "started", "cluster": "prod", "version": "v1.34.3", "upgradeId": "id",
		"time": "2026-01-02T03:04:05Z", "message": "upgrade of prod started", "workflowId": "refit/prod", "runId": "run",
		"link": "http://127.0.0.1:8233/namespaces/default/workflows/refit%2Fprod/run/history"}`, got.body)
	assert.Equal(t, note.ID, got.Get("webhook-id"))
	sent, err := strconv.ParseInt(got.Get("webhook-timestamp"), 10, 64)
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), time.Unix(sent, 0), time.Minute)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(note.ID + "." + got.Get("webhook-timestamp") + "." + got.body))
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), got.Get("webhook-signature"))
}

func TestTheLinkPrefersTheConfiguredUIAndIsLeftOutWithNone(t *testing.T) {
	url, posts := inbox(t)
	link := func(configured, embedded string) string {
		n := notifier(t, notify.Config{Webhooks: []notify.Webhook{{URL: url}}, TemporalUI: configured})
		n.LinkTo(embedded, "team a/b")
		require.NoError(t, n.Post(t.Context(), note))
		var body struct{ Link string }
		require.NoError(t, json.Unmarshal([]byte((<-posts).body), &body))
		return body.Link
	}
	assert.Equal(t, "https://example.com/a%7Cb/namespaces/team%20a%2Fb/workflows/refit%2Fprod/run/history", link("https://example.com/a|b/", "http://127.0.0.1:8233"))
	assert.Empty(t, link("", ""))
}

func TestTheClustersTextStaysTextInSlack(t *testing.T) {
	url, posts := inbox(t)
	n := toSlack(t, url)
	n.LinkTo("http://127.0.0.1:8233", "default")
	failed := note
	failed.Event, failed.Message = "node-failed", `w1: <!channel> @here <https://example.com|see> *R&D* :tada: "quoted"`
	require.NoError(t, n.Post(t.Context(), failed))

	assert.JSONEq(t, `{"text": "prod: node failed", "mrkdwn": false, "unfurl_links": false, "blocks": [
		{"type": "section", "text": {"type": "plain_text", "emoji": false,
			"text": "w1: &lt;!channel&gt; @here &lt;https://example.com|see&gt; *R&amp;D* :tada: \"quoted\""}},
		{"type": "context", "elements": [
			{"type": "plain_text", "emoji": false, "text": "prod: node failed"},
			{"type": "plain_text", "emoji": false, "text": "id-1-started"},
			{"type": "mrkdwn", "text": "<http://127.0.0.1:8233/namespaces/default/workflows/refit%2Fprod/run/history|Open in Temporal>"}]}]}`,
		(<-posts).body)
}

func TestALongMessageIsCutToFitSlackBetweenCharacters(t *testing.T) {
	url, posts := inbox(t)
	for character, want := range map[string]string{"&": strings.Repeat("&amp;", 599), "é": strings.Repeat("é", 1498)} {
		long := note
		long.Message = strings.Repeat(character, 4000)
		require.NoError(t, toSlack(t, url).Post(t.Context(), long))
		assert.Contains(t, (<-posts).body, strings.ReplaceAll(`"`+want+`…"`, "&", `\u0026`))
	}
}
