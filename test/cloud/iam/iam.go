// Package iam holds AWS's stand-ins to the policies that the manual gives.
package iam

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/test/checkout"
)

// Policy is the statements of one or more policies. They only allow.
type Policy []statement

type statement struct {
	Sid, Effect      string
	Action, Resource patterns
	// Condition has the operators that the manual uses. Any other fails to decode.
	Condition struct{ Null, StringEquals map[string]string }
}

// Request is one permission that a call needs.
type Request struct {
	// Action is as in "ec2:CreateTags". Resource is an ARN, and if empty is matched only by "*".
	Action, Resource string
	// Keys are the condition keys that the call has.
	Keys map[string]string
}

var jsonBlock = regexp.MustCompile("(?s)```json\n(.*?)```")

// Documented reads the policy on a page of the manual. Placeholders are pairs of what the page has, and what a reader would write.
func Documented(t testing.TB, page string, placeholders ...string) (policy Policy) {
	t.Helper()
	text, err := os.ReadFile(checkout.Path("docs", page))
	require.NoError(t, err)
	for _, block := range jsonBlock.FindAllStringSubmatch(string(text), -1) {
		if !strings.Contains(block[1], `"Statement"`) {
			continue
		}
		var document struct {
			Version   string
			Statement Policy
		}
		decoder := json.NewDecoder(strings.NewReader(strings.NewReplacer(placeholders...).Replace(block[1])))
		decoder.DisallowUnknownFields()
		require.NoError(t, decoder.Decode(&document), page)
		for _, s := range document.Statement {
			require.Equal(t, "Allow", s.Effect, page)
		}
		policy = append(policy, document.Statement...)
	}
	require.NotEmpty(t, policy, "%s has no IAM policy", page)
	return policy
}

// Lacks returns the action of the first request that the policy does not allow, or "".
func (p Policy) Lacks(requests ...Request) string {
	for _, r := range requests {
		if !slices.ContainsFunc(p, r.allowedBy) {
			return r.Action
		}
	}
	return ""
}

func (r Request) allowedBy(s statement) bool {
	for key, absent := range s.Condition.Null {
		if _, present := r.Keys[key]; strconv.FormatBool(!present) != absent {
			return false
		}
	}
	for key, value := range s.Condition.StringEquals {
		if r.Keys[key] != value {
			return false
		}
	}
	return s.Action.match(r.Action) && s.Resource.match(r.Resource)
}

// patterns is one string or a list of them, in which * stands for anything.
type patterns []*regexp.Regexp

func (p *patterns) UnmarshalJSON(data []byte) error {
	texts := make([]string, 1)
	if json.Unmarshal(data, &texts[0]) != nil {
		if err := json.Unmarshal(data, &texts); err != nil {
			return err
		}
	}
	for _, text := range texts {
		*p = append(*p, regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, ".*")+"$"))
	}
	return nil
}

func (p patterns) match(text string) bool {
	return slices.ContainsFunc(p, func(pattern *regexp.Regexp) bool { return pattern.MatchString(text) })
}
