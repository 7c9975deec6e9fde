package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/prometheus/common/model"

	"github.com/refit-project/refit/internal/upgrade"
)

// CanQuery reports whether there is a Prometheus.
func (m *Monitor) CanQuery() bool { return m.prometheus != nil }

// Query says yes only if the result has samples, and none of them is 0 or NaN.
func (m *Monitor) Query(ctx context.Context, promQL string) (bool, error) {
	if m.prometheus == nil {
		return false, upgrade.Failf(upgrade.BadRequest, "a query needs monitoring.prometheus in the worker's config")
	}
	var samples model.Vector
	data, err := m.prometheus.get(ctx, "api/v1/query", url.Values{"query": {promQL}})
	if err == nil {
		samples, err = readSamples(data)
	}
	if err != nil {
		return false, fmt.Errorf("querying Prometheus: %w", err)
	}
	return len(samples) > 0 && !slices.ContainsFunc(samples, saysNo), nil
}

func saysNo(sample *model.Sample) bool {
	return sample == nil || sample.Value == 0 || math.IsNaN(float64(sample.Value))
}

func readSamples(data json.RawMessage) (model.Vector, error) {
	var answer struct {
		Type   model.ValueType `json:"resultType"`
		Result json.RawMessage `json:"result"`
	}
	if json.Unmarshal(data, &answer) != nil {
		return nil, notAnAnswer("Prometheus")
	}
	var (
		vector model.Vector
		scalar model.Scalar
	)
	switch {
	case answer.Type == model.ValVector && json.Unmarshal(answer.Result, &vector) == nil:
		return vector, nil
	case answer.Type == model.ValScalar && json.Unmarshal(answer.Result, &scalar) == nil:
		return model.Vector{{Value: scalar.Value}}, nil
	case answer.Type == model.ValMatrix || answer.Type == model.ValString:
		return nil, upgrade.Failf(upgrade.BadRequest, "the query gives a %s, and only an instant vector or a scalar says yes or no", answer.Type)
	}
	return nil, notAnAnswer("Prometheus")
}

// Quote writes text as a PromQL string literal, whose escapes are Go's.
func Quote(text string) string { return strconv.QuoteToASCII(text) }
