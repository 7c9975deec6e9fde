package kubeadm_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/ssh"

	"github.com/refit-project/refit/internal/provider/kubeadm"
)

func TestTheConfigIsCheckedAtTheStart(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("SSH_AUTH_SOCK", "")
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	plain, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("secret"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"key":     string(pem.EncodeToMemory(plain)),
		"windows": "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(plain)), "\n", "\r\n"),
		"locked":  string(pem.EncodeToMemory(locked)),
		"known":   "", "marked": "\ufeff", "garbled": "host ssh-ed25519 ???\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}

	const login = "ssh: {user: ops, keyFile: key, knownHosts: known}, "
	for block, want := range map[string]string{
		login + `addresses: {a: "fd00::1", b: "[fd00::1]:2222", c: "c.example.com:2222"}`: "",

		"ssh: {user: ops, keyFile: ~/windows, knownHosts: known}": "",
		"ssh: {keyFile: key}":                                         "user is missing",
		"ssh: {user: ops}":                                            "there is no key",
		"ssh: {user: ops, keyFile: locked}":                           "has a passphrase",
		"ssh: {user: ops, keyFile: known}":                            "is not a private key",
		"ssh: {user: ops, keyFile: key}":                              ".ssh/known_hosts: no such file",
		"ssh: {user: ops, keyFile: key, knownHosts: marked}":          "byte-order mark",
		"ssh: {user: ops, keyFile: key, knownHosts: garbled}":         "garbled:1",
		"ssh: {user: ops, keyFile: key, knownHosts: known, jump: {}}": "jump.address",

		login + "addresses: {a: ops@a}":   `addresses.a: "ops@a" is not an address`,
		login + `addresses: {a: "a:0"}`:   "is not an address",
		login + "install: []":             "install names no program",
		login + "flags: [--patches, dir]": "--name=value",
		login + "timeout: 0s":             "more than 0",
	} {
		var config kubeadm.Config
		require.NoError(t, yaml.Unmarshal([]byte("{"+block+"}"), &config))
		if _, err := kubeadm.New(config, dir, nil, zap.NewNop()); want == "" {
			assert.NoError(t, err, block)
		} else {
			assert.ErrorContains(t, err, want, block)
		}
	}
}
