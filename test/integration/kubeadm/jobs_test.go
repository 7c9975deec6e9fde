//go:build integration

package kubeadm

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/hosts"
	"github.com/refit-project/refit/test/sandbox"
)

func TestALostConnectionNeitherKillsKubeadmNorStartsASecond(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	release := hold(h, "kubeadm upgrade")
	first, rival := w.begin(jobFor(h, "1")), w.begin(jobFor(h, "1"))
	w.awaitCommand(h, "kubeadm upgrade")
	h.Cut()
	dials := h.Dials()
	w.await("another try", func() bool { return h.Dials() > dials })
	release()
	w.awaitCommand(h, "systemctl restart kubelet")
	h.Mend()

	require.NoError(t, errors.Join(first(), rival(), w.update(h, "1")))
	assert.Equal(t, []string{"kubeadm upgrade node"}, h.Ran("kubeadm upgrade"))
}

func TestAJobOutlivesItsTimeoutAndTheNextOneWaitsForIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	release := hold(h, "kubeadm upgrade")
	*w.config.Timeout = upgrade.Duration(time.Second)
	require.ErrorContains(t, w.update(h, "1"), "gave up after 1s of waiting for the kubelet's upgrade to finish on w1 (now: kubeadm upgrade node)")
	w.awaitCommand(h, "kubeadm upgrade")
	assert.Equal(t, []string{"warning node/w1: a job of an earlier run is still at work, and this run will wait for it"}, w.check(upgrade.Filter{}))

	*w.config.Timeout = upgrade.Duration(patience)
	var waited atomic.Bool
	job := jobFor(h, "2")
	job.Report = func(words string) { waited.Store(words == "an earlier job to finish on w1") }
	second := w.begin(job)
	w.await("the second job to wait", waited.Load)
	assert.Len(t, h.Ran("kubeadm upgrade"), 1)
	release()
	require.NoError(t, second())
	assert.Len(t, h.Ran("systemctl restart"), 2)
}

func TestAFailureKeepsItsOutputAndOnlyANewTurnTriesAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	on(h, "kubeadm upgrade", func(context.Context) error { return errors.New("no kubelet-config") })
	err := w.update(h, "1")
	require.ErrorContains(t, err, "exited with 1")
	assert.ErrorContains(t, err, "no kubelet-config")
	assert.Equal(t, sandbox.OldVersion, h.Installed("kubelet"))

	h.On(nil)
	assert.Equal(t, err, w.update(h, "1"))
	require.NoError(t, w.update(h, "2"))
	assert.Contains(t, h.Read(regexp.MustCompile(`/var/\S+`).FindString(err.Error())), "no kubelet-config")
}

func TestAJobThatDiedIsToldFromOneAtWork(t *testing.T) {
	t.Parallel()
	for want, kill := range map[string]func(*hosts.Host) error{
		"was cut short by a restart of the host": (*hosts.Host).Reboot,
		"was killed before it finished":          func(h *hosts.Host) error { return h.Restart(h.Read(hosts.BootIDFile)) },
	} {
		w := newWorld(t)
		h := w.add("w1")
		hold(h, "dnf install")
		done := w.begin(jobFor(h, "1"))
		w.awaitCommand(h, "dnf install")
		require.NoError(t, kill(h))
		require.ErrorContains(t, done(), want)

		h.On(nil)
		require.NoError(t, w.update(h, "2"))
	}
}

func TestARebootIsConfirmedAndDoneOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.config.Reboot = true
	h := w.add("w1")
	on(h, "systemctl reboot", func(context.Context) error { return errors.New("inhibited") })
	require.ErrorContains(t, w.update(h, "1"), "the host refused to reboot")

	release := hold(h, "systemctl reboot")
	var waited atomic.Bool
	job := jobFor(h, "2")
	job.Report = func(words string) { waited.Store(strings.Contains(words, "its boot id has not changed")) }
	done := w.begin(job)
	w.await("the wait for the reboot", waited.Load)
	release()
	require.NoError(t, errors.Join(done(), w.update(h, "2")))
	assert.Len(t, h.Ran("systemctl reboot"), 2, "the refused one, and one more")
}

func TestNoKubeletGetsAheadOfAnAPIServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	w.apiServer.Patch--
	require.ErrorContains(t, w.update(h, "1"), "an API server is still on v1.34.2")
	assert.Empty(t, h.Ran(""))
}
