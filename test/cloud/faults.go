package cloud

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"
)

// Call is one request to Account.URL.
type Call struct {
	// Service is as in IAM, such as "autoscaling" or "ec2".
	Service, Action string
	Params          url.Values
	Time            time.Time
	// Refused means that it was answered with an error.
	Refused bool
}

// Writes reports whether the call asks for a change.
func (c Call) Writes() bool {
	return !slices.ContainsFunc([]string{"Describe", "Get", "List"}, func(verb string) bool { return strings.HasPrefix(c.Action, verb) })
}

// Faults are how the account misbehaves. The zero value is none.
type Faults struct {
	// ThrottleEvery throttles one in so many calls of each action, beginning with the first. It counts calls and not
	// seconds, so that a slow machine is throttled too.
	ThrottleEvery int
	// ExpiredCredentials refuses every call.
	ExpiredCredentials bool
	// Denied lists the actions, such as "DetachInstances", that IAM does not allow.
	Denied []string
	// Lag lets a read's answer be this old, and keeps an instance from being tagged until it is.
	Lag time.Duration
	// PageSize shortens pages.
	PageSize int
}

type faults struct {
	mu sync.Mutex
	Faults
	calls []Call
	hooks []hook
	// counts has the number of each action's calls under throttling, and answers the last answer to each read.
	counts  map[string]int
	answers map[string]oldAnswer
}

type hook struct {
	action string
	run    func(Call)
}

type oldAnswer struct {
	reply
	at time.Time
}

// SetFaults replaces the faults.
func (a *Account) SetFaults(f Faults) {
	a.faults.mu.Lock()
	defer a.faults.mu.Unlock()
	a.faults.Faults, a.faults.counts, a.faults.answers = f, map[string]int{}, map[string]oldAnswer{}
}

// After runs the hook each time that the action has taken effect, before it is answered. The empty action means
// all of them. A hook may block, and may use the account.
func (a *Account) After(action string, run func(Call)) {
	a.faults.mu.Lock()
	defer a.faults.mu.Unlock()
	a.faults.hooks = append(a.faults.hooks, hook{action, run})
}

// Calls returns the calls of the given actions so far, or all calls if none is given.
func (a *Account) Calls(actions ...string) []Call {
	a.faults.mu.Lock()
	defer a.faults.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.faults.calls), func(c Call) bool { return len(actions) > 0 && !slices.Contains(actions, c.Action) })
}

func (a *Account) serve(w http.ResponseWriter, raw *http.Request) {
	r := readRequest(raw)
	r.Time = time.Now()
	answer, lag, intercepted := a.faults.intercept(r)
	fresh := func(id string) bool { return a.launchedWithin(id, lag) }
	switch {
	case intercepted:
	case r.Action == "CreateTags" && slices.ContainsFunc(r.list("ResourceId.%d"), fresh):
		answer = r.refuse("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", r.get("ResourceId.1"))
	default:
		key := string(r.body)
		answer = a.answer(r)
		a.faults.remember(r, key, answer)
	}
	r.Refused = answer.status >= http.StatusBadRequest
	for _, h := range a.faults.record(r.Call) {
		if !r.Refused && (h.action == "" || h.action == r.Action) {
			h.run(r.Call)
		}
	}
	answer.write(w)
}

func (f *faults) intercept(r *request) (answer reply, lag time.Duration, intercepted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r.pageSize = f.PageSize
	refuse := func(usual, inEC2, message string) (reply, time.Duration, bool) {
		if r.Service == "ec2" {
			usual = inEC2
		}
		return r.refuse(usual, "%s", message), 0, true
	}
	switch {
	case f.ExpiredCredentials:
		return refuse("ExpiredToken", "RequestExpired", "The security token included in the request is expired")
	case slices.Contains(f.Denied, r.Action):
		return refuse("AccessDenied", "UnauthorizedOperation", "User: test is not authorized to perform: "+r.Service+":"+r.Action)
	case f.ThrottleEvery > 0:
		earlier := f.counts[r.Action]
		f.counts[r.Action]++
		if earlier%f.ThrottleEvery == 0 {
			return refuse("Throttling", "RequestLimitExceeded", "Rate exceeded")
		}
	}
	old, ok := f.answers[string(r.body)]
	return old.reply, f.Lag, ok && time.Since(old.at) < f.Lag
}

func (f *faults) remember(r *request, key string, answer reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Lag > 0 && strings.HasPrefix(r.Action, "Describe") {
		f.answers[key] = oldAnswer{answer, r.Time}
	}
}

func (f *faults) record(c Call) []hook {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, c)
	return slices.Clone(f.hooks)
}

func (a *Account) launchedWithin(id string, age time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := a.instance(id)
	return i != nil && time.Since(i.launched) < age
}
