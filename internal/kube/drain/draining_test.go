package drain_test

import (
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/upgrade"
)

// draining is a drain whose clock the test sets.
type draining struct {
	*drain.Drain
	s      *scene
	waited time.Duration
}

func (s *scene) cordon(node string) *draining {
	s.t.Helper()
	return s.cordonKnowing(node, s.podsOn(node))
}

func (s *scene) cordonKnowing(node string, pods []corev1.Pod) *draining {
	s.t.Helper()
	residents, err := drain.ResidentsOf(s.t.Context(), s.held.Cluster, pods)
	s.must(err)
	before, err := s.held.Cordon(s.t.Context(), node, pods, residents.Volumes)
	s.must(err)
	rules, err := drain.NewRules(s.policy.Drain)
	s.must(err)
	s.awaitScheduler(node)
	s.must(s.held.View.CatchUp(s.t.Context(), node))
	return &draining{Drain: drain.New(s.held, rules, node, before, residents), s: s}
}

// awaitScheduler waits for a sign that the cordon has reached the controllers, so that tests know where pods land.
func (s *scene) awaitScheduler(name string) {
	s.t.Helper()
	s.await("the cordon's taint", func() bool {
		node, err := s.held.Node(s.t.Context(), name)
		s.must(err)
		return len(node.Spec.Taints) > 0
	})
}

func (d *draining) pass() string {
	d.s.t.Helper()
	waitingFor, err := d.Pass(d.s.t.Context(), d.waited)
	d.s.must(err)
	return waitingFor
}

// waitsFor makes passes until one says all of the words.
func (d *draining) waitsFor(words ...string) (waitingFor string) {
	d.s.t.Helper()
	for _, word := range words {
		d.s.await("the drain to say "+word, func() bool {
			waitingFor = d.pass()
			require.NotEmpty(d.s.t, waitingFor, "the drain finished without waiting for %s", word)
			return strings.Contains(waitingFor, word)
		})
	}
	for _, word := range words {
		require.Contains(d.s.t, waitingFor, word)
	}
	return waitingFor
}

func (d *draining) finishes() {
	d.s.t.Helper()
	d.s.await("the drain to finish", func() bool { return d.pass() == "" })
}

// fails makes passes until the drain gives up, and returns why.
func (d *draining) fails() string {
	d.s.t.Helper()
	var err error
	d.s.await("the drain to fail", func() bool {
		var waitingFor string
		waitingFor, err = d.Pass(d.s.t.Context(), d.waited)
		return err != nil || waitingFor == ""
	})
	require.Equal(d.s.t, upgrade.Undrainable, upgrade.CauseOf(err), "the error is %v", err)
	return err.Error()
}
