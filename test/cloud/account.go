package cloud

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/test/cloud/iam"
)

// Account is an AWS account behind a loopback proxy. Its methods may be called concurrently.
//
// moto keeps the instances, their tags, networks, load balancers, parameters and buckets. The proxy answers for
// Auto Scaling, template versions, images and load balancer targets, where moto is too unlike AWS to be corrected
// call by call: its groups act at once, ignore suspended processes and limits, and misreport template versions.
type Account struct {
	// URL is the endpoint for Environment and Clients. Its calls must keep to the API's constraints and the manual's IAM policy.
	URL string
	// AWS is for a test's own calls. They meet no faults or hooks, and are not recorded.
	AWS *aws.Clients

	t        testing.TB
	ctx      context.Context
	upstream string
	moto     *aws.Clients
	workers  sync.WaitGroup
	faults   faults

	// mu guards the rest.
	mu           sync.Mutex
	policy       iam.Policy
	groups       []*group
	instances    []*instance
	templates    map[string]*template
	images       map[string]Image
	balancers    map[string]*balancer
	drainTime    time.Duration
	resolvesMany bool
	terminations []Termination
	bridge       *bridge
}

// NewAccount makes an empty account in the emulator that StartMoto started. Accounts may share one.
func NewAccount(t testing.TB, moto string) *Account {
	t.Helper()
	// Cleanups of the test may still use the account, so it outlives the test's context.
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	a := &Account{t: t, ctx: ctx, templates: map[string]*template{}, images: map[string]Image{}, balancers: map[string]*balancer{}}
	a.policy = iam.Documented(t, "providers/aws.md", "prod.example.com", "prod")
	upstream := httptest.NewServer(asAccount(moto, fmt.Sprintf("%012d", rand.Int64N(1e12))))
	direct := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { a.answer(readRequest(r)).write(w) }))
	public := httptest.NewServer(http.HandlerFunc(a.serve))
	a.upstream, a.moto, a.AWS, a.URL = upstream.URL, Clients(upstream.URL), Clients(direct.URL), public.URL
	a.workers.Go(a.keepScaling)
	t.Cleanup(func() {
		cancel()
		public.Close()
		direct.Close()
		a.workers.Wait()
		upstream.Close()
	})
	return a
}

// must reports a fault of the account itself, from any goroutine.
func (a *Account) must(err error) bool {
	if err != nil && a.ctx.Err() == nil {
		a.t.Errorf("the test account: %v", err)
	}
	return err == nil
}

func newID(prefix string) string { return fmt.Sprintf("%s-0%016x", prefix, rand.Uint64()) }
