package monitoring

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/refit-project/refit/internal/transport/endpoint"
	"github.com/refit-project/refit/internal/upgrade"
)

// prometheus is the part of Prometheus's API v1 that refit uses.
type prometheus struct{ *endpoint.Endpoint }

// envelope is what every answer comes in.
type envelope struct {
	Status    string          `json:"status"`
	Data      json.RawMessage `json:"data"`
	ErrorType string          `json:"errorType"`
	Error     string          `json:"error"`
	Warnings  []string        `json:"warnings"`
}

// firing returns the labels of the alerts that count, without those that are only pending.
func (p *prometheus) firing(ctx context.Context, counts func(map[string]string) bool) ([]map[string]string, error) {
	data, err := p.get(ctx, "api/v1/alerts", nil)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Alerts []struct {
			Labels map[string]string `json:"labels"`
			State  string            `json:"state"`
		} `json:"alerts"`
	}
	if json.Unmarshal(data, &answer) != nil || answer.Alerts == nil {
		return nil, notAnAnswer("Prometheus")
	}
	var firing []map[string]string
	for _, alert := range answer.Alerts {
		if len(alert.Labels) == 0 || alert.State == "" {
			return nil, notAnAnswer("Prometheus")
		}
		if alert.State == "firing" && counts(alert.Labels) {
			firing = append(firing, alert.Labels)
		}
	}
	return firing, nil
}

// get returns the data of a whole and successful answer.
func (p *prometheus) get(ctx context.Context, path string, query url.Values) (json.RawMessage, error) {
	var answer envelope
	body, err := p.Call(ctx, endpoint.Request{Method: http.MethodGet, Path: path, Query: query})
	if refusal, ok := errors.AsType[*endpoint.StatusError](err); ok && json.Unmarshal([]byte(refusal.Body), &answer) == nil && answer.Error != "" {
		// Only this type is final. An error of execution depends on the data: series are doubled while an exporter moves.
		if answer.ErrorType == "bad_data" {
			return nil, upgrade.Failf(upgrade.BadRequest, "Prometheus rejected the query: %s", quoted(answer.Error))
		}
		return nil, fmt.Errorf("%w: %s", err, quoted(answer.Error))
	}
	switch {
	case err != nil:
		return nil, err
	case json.Unmarshal(body, &answer) != nil || answer.Status != "success":
		return nil, notAnAnswer("Prometheus")
	case slices.ContainsFunc(answer.Warnings, isAboutStorage):
		return nil, errors.New("the answer came with warnings, so part of the data may be missing")
	}
	return answer.Data, nil
}

// isAboutStorage tells a warning that a remote store did not answer from a remark on the query.
func isAboutStorage(warning string) bool { return !strings.HasPrefix(warning, "PromQL ") }
