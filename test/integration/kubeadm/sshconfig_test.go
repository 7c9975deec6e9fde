//go:build integration

package kubeadm

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/refit-project/refit/internal/transport/ssh"
	"github.com/refit-project/refit/test/hosts"
	"github.com/refit-project/refit/test/sandbox"
)

// emptyHome keeps the real ~/.ssh and agent from the test, and returns what saves a file in its own. Add hosts first:
// their programs are found through the real home.
func emptyHome(t *testing.T) (save func(name, text string) string) {
	dir := filepath.Join(t.TempDir(), ".ssh")
	require.NoError(t, os.Mkdir(dir, 0o700))
	t.Setenv("HOME", filepath.Dir(dir))
	t.Setenv("SSH_AUTH_SOCK", "")
	return func(name, text string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
}

func textOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func portOf(h *hosts.Host) string {
	_, port, _ := net.SplitHostPort(h.Address)
	return port
}

// reach logs in to a node at 127.0.0.1, and checks that it was h that answered.
func reach(t *testing.T, config ssh.Config, h *hosts.Host) error {
	client, err := ssh.New(config, "", zap.NewNop())
	if err != nil {
		return err
	}
	output, err := client.Run(t.Context(), ssh.Host{Name: h.Name, IP: "127.0.0.1"}, "cat /proc/sys/kernel/random/boot_id", "")
	if err == nil {
		assert.Equal(t, h.Read(hosts.BootIDFile), output)
	}
	return err
}

// Nothing is dialled here: known_hosts is empty, and the error says which line it lacks.
func TestTheSSHConfigFileIsReadAsOpenSSHReadsIt(t *testing.T) {
	openSSH, err := sandbox.Installed("hosts", "ssh")
	require.NoError(t, err)
	save := emptyHome(t)
	known, included := save("known_hosts", ""), save("more", "Host w1\nPort 3\nHost other\nUser b\n")
	for _, text := range []string{
		"",
		"Host w1\nUser a\nHostName %h.example.invalid\nPort 2\nHost *\nUser z",
		"Host *\nUser z\nHost w1\nUser a",
		"Host w* !w1\nPort 1\nHost w0 # w1\nPort 4\nHost w?\nPort 5",
		"HOST\tw0\tw1\r\n\tuser=CORP\\ops\r\n\tPort = 2 # why\r\n\tHostName \"fd00::1\"",
		"Include " + included + "\nHost w1\nUser a",
		"Host w1\nProxyJump none\nHost *\nProxyJump j.invalid",
		"Host w1\nProxyJump b@j.invalid:7",
	} {
		output, err := exec.CommandContext(t.Context(), openSSH, "-G", "-F", save("config", text), "w1").Output()
		require.NoError(t, err, text)
		want := map[string]string{}
		for line := range strings.Lines(string(output)) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			want[key] = value
		}
		first := net.JoinHostPort(want["hostname"], want["port"])
		if jump := want["proxyjump"]; jump != "" {
			first = strings.TrimPrefix(jump, "b@")
		}

		save("config", "\ufeff"+text)
		client, err := ssh.New(ssh.Config{KnownHosts: known}, "", zap.NewNop())
		require.NoError(t, err, text)
		user, err := client.User(ssh.Host{Address: "w1"})
		require.NoError(t, err, text)
		assert.Equal(t, want["user"], user, text)
		_, err = client.Run(t.Context(), ssh.Host{Address: "w1"}, "true", "")
		require.ErrorIs(t, err, ssh.ErrHostKey, text)
		_, lacked, _ := strings.Cut(err.Error(), "has no line for ")
		assert.Equal(t, knownhosts.Normalize(first), lacked, text)
	}
}

func TestTheSSHConfigFileAloneLeadsThroughItsJumpHosts(t *testing.T) {
	w := newWorld(t)
	h, outer, inner := w.add("w1"), w.add("outer"), w.add("inner")
	save := emptyHome(t)
	save("key for refit", textOf(t, w.KeyFile))
	save("known_hosts", textOf(t, w.KnownHosts))
	save("config", fmt.Sprintf(`
Host w1
  Port %s
Host 127.0.0.*
  ProxyJump refit@inner:%s
Host inner
  User nobody
  ProxyJump outer
Host outer
  Port %s
Host outer inner
  HostName 127.0.0.1
Host *
  User refit
  IdentityFile ~/.ssh/absent
  IdentityFile "~/.ssh/key for %%r"
  StrictHostKeyChecking no
`, portOf(h), portOf(inner), portOf(outer)))
	require.NoError(t, reach(t, ssh.Config{}, h))
	assert.Equal(t, []int{1, 1, 1}, []int{outer.Dials(), inner.Dials(), h.Dials()})

	save("known_hosts", "")
	require.ErrorIs(t, reach(t, ssh.Config{}, h), ssh.ErrHostKey)
	save("config", "ProxyJump inner")
	require.ErrorContains(t, reach(t, ssh.Config{}, h), "give the jump host `ProxyJump none`")
}

func TestRefitsOwnKeysWinOverTheSSHConfigFile(t *testing.T) {
	w := newWorld(t)
	h := w.add("w1")
	save := emptyHome(t)
	port, err := strconv.ParseUint(portOf(h), 10, 16)
	require.NoError(t, err)
	own := ssh.Config{User: hosts.User, KeyFile: w.KeyFile, KnownHosts: w.KnownHosts, Port: uint16(port)}
	ran := filepath.Join(t.TempDir(), "ran")
	for _, text := range []string{
		"User nobody\nPort 1\nIdentityFile absent\nIdentitiesOnly yes",
		"Host *\nProxyCommand touch " + ran,
		"Match exec \"touch " + ran + "\"\nForwardAgent yes",
	} {
		save("config", text)
		require.NoError(t, reach(t, own, h), text)
	}
	assert.NoFileExists(t, ran)

	own.User = ""
	require.ErrorContains(t, reach(t, own, h), "Match Exec is not supported", "the file is needed now")
}
