package monitors

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Labels are an alert's or a series's.
type Labels = map[string]string

// Alertmanager has no peers, and notifies nobody.
type Alertmanager struct{ *server }

// Silence is as Alertmanager's API writes it.
type Silence struct {
	ID        string    `json:"id,omitempty"`
	Matchers  []Matcher `json:"matchers"`
	StartsAt  time.Time `json:"startsAt"`
	EndsAt    time.Time `json:"endsAt"`
	CreatedBy string    `json:"createdBy"`
	Comment   string    `json:"comment"`
	Status    struct {
		State string `json:"state"`
	} `json:"status,omitzero"`
}

// Matcher is one of a silence's conditions.
type Matcher struct {
	Name    string `json:"name"`
	Value   string `json:"value"`
	IsRegex bool   `json:"isRegex"`
	IsEqual bool   `json:"isEqual"`
}

type alert struct {
	Labels   Labels    `json:"labels"`
	StartsAt time.Time `json:"startsAt"`
	EndsAt   time.Time `json:"endsAt"`
}

// StartAlertmanager returns once it is ready.
func StartAlertmanager(t testing.TB) *Alertmanager {
	t.Helper()
	config := json.RawMessage(`{"route": {"receiver": "nobody"}, "receivers": [{"name": "nobody"}]}`)
	return &Alertmanager{startServer(t, "alertmanager", config, "--storage.path", "--cluster.listen-address=")}
}

// Fire starts an alert, which fires until it is resolved.
func (a *Alertmanager) Fire(labels Labels) {
	a.t.Helper()
	a.post(alert{labels, time.Now(), time.Now().Add(time.Hour)})
}

// Resolve ends the alert with just these labels.
func (a *Alertmanager) Resolve(labels Labels) {
	a.t.Helper()
	a.post(alert{labels, time.Now().Add(-time.Hour), time.Now()})
}

func (a *Alertmanager) post(one alert) {
	a.t.Helper()
	require.NoError(a.t, a.call(http.MethodPost, "/api/v2/alerts", []alert{one}, nil))
}

// Unsilenced returns the sorted names of the alerts that would reach a person.
func (a *Alertmanager) Unsilenced() []string {
	a.t.Helper()
	var alerts []alert
	require.NoError(a.t, a.call(http.MethodGet, "/api/v2/alerts?silenced=false", nil, &alerts))
	var names []string
	for _, one := range alerts {
		names = append(names, one.Labels["alertname"])
	}
	return slices.Sorted(slices.Values(names))
}

// Silences returns every silence that was ever made, expired or not.
func (a *Alertmanager) Silences() []Silence {
	a.t.Helper()
	var silences []Silence
	require.NoError(a.t, a.call(http.MethodGet, "/api/v2/silences", nil, &silences))
	return silences
}

// ActiveSilences returns those that are in force.
func (a *Alertmanager) ActiveSilences() []Silence {
	a.t.Helper()
	return slices.DeleteFunc(a.Silences(), func(s Silence) bool { return s.Status.State != "active" })
}

// AddSilence makes a silence that lasts an hour, and returns its id.
func (a *Alertmanager) AddSilence(createdBy, comment string, matchers ...Matcher) string {
	a.t.Helper()
	silence := Silence{Matchers: matchers, StartsAt: time.Now(), EndsAt: time.Now().Add(time.Hour), CreatedBy: createdBy, Comment: comment}
	var answer struct {
		ID string `json:"silenceID"`
	}
	require.NoError(a.t, a.call(http.MethodPost, "/api/v2/silences", silence, &answer))
	return answer.ID
}

// Expire ends a silence, as a person might.
func (a *Alertmanager) Expire(id string) {
	a.t.Helper()
	require.NoError(a.t, a.call(http.MethodDelete, "/api/v2/silence/"+id, nil, nil))
}
