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
	assert.Empty(t, h.Ran("dnf"))
}
