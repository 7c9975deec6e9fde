// Package hosts runs kubeadm hosts of Red Hat's kind for tests: each is a real sshd and a real shell, among
// simulated programs. Those of Debian's kind are real, and in the package metal.
//
// A host lives in namespaces of its own, without privileges. It sees this machine's programs read-only, and none of
// its configuration, services or processes, so nothing that runs there can change them, even if the test is root.
package hosts

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/refit-project/refit/test/checkout"
)

// User is the account on every host.
const User = "refit"

// Fleet is hosts that share a login, a known_hosts file and a cluster.
type Fleet struct {
	KeyFile, KnownHosts string
	// Authority has signed a certificate for each host. It is not in KnownHosts.
	Authority ssh.Signer

	t     *testing.T
	login ssh.Signer
	mu    sync.Mutex
	// configured is the version in kubeadm's ConfigMap, which `apply` sets and `node` follows.
	configured string
}

// New returns a fleet with no hosts, whose cluster is at a version.
func New(t *testing.T, version string) *Fleet {
	dir := t.TempDir()
	f := &Fleet{t: t, configured: version, KeyFile: filepath.Join(dir, "id_ed25519"), KnownHosts: filepath.Join(dir, "known_hosts")}
	f.login, f.Authority = NewKey(t, f.KeyFile), NewKey(t, filepath.Join(dir, "authority"))
	require.NoError(t, os.WriteFile(f.KnownHosts, nil, 0o600))
	return f
}

// NewKey saves an Ed25519 key.
func NewKey(t *testing.T, path string) ssh.Signer {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	return saveKey(t, path, key)
}

func saveKey[K any](t *testing.T, path string, key K) ssh.Signer {
	block, err := ssh.MarshalPrivateKey(key, "")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(block), 0o600))
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return signer
}

// makeKeys gives the host three ways to identify itself. known_hosts gets the one that Go's client likes least.
func (h *Host) makeKeys() {
	t := h.fleet.t
	other, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	certificate := &ssh.Certificate{
		Key:      saveKey(t, h.Path("/etc/ecdsa"), other).PublicKey(),
		CertType: ssh.HostCert, ValidPrincipals: []string{"127.0.0.1"}, ValidBefore: ssh.CertTimeInfinity,
	}
	require.NoError(t, certificate.SignCert(rand.Reader, h.fleet.Authority))
	h.Write("/etc/ecdsa-cert.pub", string(ssh.MarshalAuthorizedKey(certificate)))
	h.Write("/etc/authorized_keys", string(ssh.MarshalAuthorizedKey(h.fleet.login.PublicKey())))

	known, err := os.ReadFile(h.fleet.KnownHosts)
	require.NoError(t, err)
	line := knownhosts.Line([]string{h.Address}, NewKey(t, h.Path("/etc/ed25519")).PublicKey())
	require.NoError(t, os.WriteFile(h.fleet.KnownHosts, fmt.Appendln(known, line), 0o600))
}

// standIn builds the program into bin/, unless it is up to date.
var standIn = sync.OnceValues(func() (string, error) {
	path := checkout.Path("bin", "host-standin")
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-o", path, "github.com/refit-project/refit/test/hosts/standin")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the stand-in: %w\n%s", err, output)
	}
	return path, nil
})
