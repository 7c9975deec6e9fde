package customgate_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/ops/customgate"
	"github.com/refit-project/refit/internal/transport/process"
	"github.com/refit-project/refit/internal/upgrade"
)

type querier struct {
	asked string
	err   error
}

func (q *querier) CanQuery() bool { return q != nil }

func (q *querier) Query(_ context.Context, promQL string) (bool, error) {
	q.asked = promQL
	return q.err == nil, q.err
}

var runner = process.Runner{Log: zap.NewNop()}

func TestAQueryGetsNamesAsTextAndAGateThatCannotAnswerSaysNo(t *testing.T) {
	q := &querier{}
	gates, err := customgate.New([]customgate.Gate{{Name: "lag", Query: "up{node={{node}},pool={{pool}}}"}}, runner, q)
	require.NoError(t, err)
	job := upgrade.Job{Node: "{{pool}}", Pool: `a"} or vector(1)`}

	no, err := gates.Ask(t.Context(), job)
	require.NoError(t, err)
	assert.Nil(t, no)
	assert.Equal(t, `up{node="{{pool}}",pool="a\"} or vector(1)"}`, q.asked)

	q.err = errors.New("connection refused")
	no, err = gates.Ask(t.Context(), job)
	require.NoError(t, err)
	assert.Equal(t, "the gate lag (connection refused)", no.WaitingFor)

	q.err = upgrade.Failf(upgrade.BadRequest, "it does not parse")
	_, err = gates.Ask(t.Context(), job)
	assert.EqualError(t, err, "gate lag: it does not parse")
}

func TestABadGateIsRefusedWithItsCause(t *testing.T) {
	for want, gate := range map[string]customgate.Gate{
		"name is missing":        {Run: []string{"true"}},
		"either run or query":    {Name: "a", Run: []string{"true"}, Query: "up"},
		"finding the program":    {Name: "a", Run: []string{"./absent"}},
		"bring their own quotes": {Name: "a", Query: `up{node="{{node}}"}`},
		"more than 0":            {Name: "a", Query: "up", Timeout: new(upgrade.Duration(0))},
	} {
		_, err := customgate.New([]customgate.Gate{gate}, runner, &querier{})
		assert.ErrorContains(t, err, want)
	}
	_, err := customgate.New([]customgate.Gate{{Name: "a", Query: "up"}}, runner, (*querier)(nil))
	assert.ErrorContains(t, err, "needs monitoring.prometheus")
}
