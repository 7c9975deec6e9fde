//go:build integration

package kubeadm

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/test/hosts"
	"github.com/refit-project/refit/test/sandbox"
)

func TestAptMovesTheRepositoryRenewsItsKeyAndKeepsTheHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	const others = "# deb https://packages.invalid/core:/stable:/v1.32/deb/ /\r\ndeb https://packages.invalid/addons:/cri-o:/stable:/v1.33/deb/ /\n"
	source := h.Read(hosts.AptSource)
	h.Write(hosts.AptSource, others+source)
	h.Write(hosts.AptKeyring, "an expired key")

	on(h, "apt-get install", func(context.Context) error { return errors.New("no such version") })
	require.ErrorContains(t, w.update(h, "1"), "no such version")
	assert.Equal(t, others+source, h.Read(hosts.AptSource))
	assert.Equal(t, "an expired key", h.Read(hosts.AptKeyring))
	assert.Equal(t, []string{"kubeadm", "kubelet"}, h.Held())

	h.On(nil)
	require.NoError(t, w.update(h, "2"))
	assert.Equal(t, others+strings.ReplaceAll(source, "v1.33", "v1.34"), h.Read(hosts.AptSource))
	assert.Equal(t, hosts.SigningKey, h.Read(hosts.AptKeyring))
	assert.Equal(t, []string{"kubeadm", "kubelet"}, h.Held())
	assert.Equal(t, sandbox.NewVersion, h.Installed("kubelet"))
	assert.Equal(t, sandbox.NewVersion, h.Installed("kubectl"))
}

func TestAnExpiredKeyIsRenewedWhenAptOnlyWarnsOfIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	h.Write(hosts.AptKeyring, "an expired key")
	job := jobFor(h, "1")
	job.Version.Minor, job.Version.Patch = 33, 5
	require.NoError(t, w.begin(job)())
	assert.Equal(t, "v1.33.5", h.Installed("kubelet"))
}

func TestAptsLocksAreWaitedForAndOtherFailuresLeaveTheKeyAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	source := h.Read(hosts.AptSource)
	for _, command := range []string{"apt-get update", "apt-mark unhold"} {
		on(h, command, func(context.Context) error { return errors.New("something else is broken") })
		require.ErrorContains(t, w.update(h, command), "something else is broken")
		assert.Equal(t, source, h.Read(hosts.AptSource))
	}
	assert.Empty(t, h.Ran("curl"))

	h = w.add("w2")
	locks := map[string]string{
		"apt-get update":          "E: Could not get lock /var/lib/apt/lists/lock",
		"apt-mark unhold kubeadm": "dpkg: error: dpkg frontend lock was locked by another process with pid 7",
		"apt-mark hold kubelet":   "dpkg: error: dpkg frontend is locked by another process",
	}
	h.On(func(_ context.Context, command string) error {
		if locks[command] != "" && len(h.Ran(command)) == 1 {
			return errors.New(locks[command])
		}
		return nil
	})
	require.NoError(t, w.update(h, "1"))
	assert.Equal(t, []string{"kubeadm", "kubelet"}, h.Held())
}

func TestASigningKeyIsNeverFetchedOverPlainHTTP(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	source := strings.ReplaceAll(h.Read(hosts.AptSource), "https:", "http:")
	h.Write(hosts.AptSource, source)
	h.Write(hosts.AptKeyring, "an expired key")
	require.ErrorContains(t, w.update(h, "1"), "EXPKEYSIG")
	assert.Empty(t, h.Ran("curl"))
	assert.Equal(t, source, h.Read(hosts.AptSource))
}

func TestDNFMovesTheRepositoryAndItsKeyAndKeepsTheExcludes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, manager := range []string{"dnf", "dnf5"} {
		h := w.add(manager, manager)
		repo := h.Read(hosts.DNFRepo)
		h.Write("/etc/yum.repos.d/base.repo", "[base]\nname=saved without a final newline")
		on(h, "dnf install", func(context.Context) error { return errors.New("no route to https://ops:hunter2@packages.invalid/") })
		require.ErrorContains(t, w.update(h, "1"), "no route to https://...@packages.invalid/")
		assert.Equal(t, repo, h.Read(hosts.DNFRepo))

		h.On(nil)
		require.NoError(t, w.update(h, "2"))
		assert.Equal(t, strings.ReplaceAll(repo, "v1.33", "v1.34"), h.Read(hosts.DNFRepo))
		assert.Equal(t, sandbox.NewVersion, h.Installed("kubelet"))
	}
}

func TestAnInstallCommandGetsTheClustersTextAsText(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.add("w1")
	const awkward = "it's $(echo x >/var/ran) `echo x >/var/ran` \"; \\ %s *\n} é"
	w.config.Install = []string{"install-kube", awkward}
	h.Write("/bin/install-kube", "#!/bin/sh\nprintf '[%s]' \"$@\" \"$REFIT_VERSION\" \"$REFIT_POOL\" \"$REFIT_PROVIDER_ID\" >/var/arguments\n")
	job := jobFor(h, awkward)
	job.Pool, job.ProviderID, job.Cluster, job.UpgradeID = awkward, awkward, awkward, "../"+awkward
	require.ErrorContains(t, w.begin(job)(), "kubeadm is at v1.33.4 after the install")

	h.SetInstalled("kubeadm", sandbox.NewVersion)
	job.Turn = "2"
	require.NoError(t, w.begin(job)())
	assert.Equal(t, "["+strings.Join([]string{awkward, "kubelet", "kubectl", sandbox.NewVersion, awkward, awkward}, "][")+"]", h.Read("/var/arguments"))
	assert.NoFileExists(t, h.Path("/var/ran"))
	assert.Empty(t, h.Ran("apt"))
}
