//go:build linux

package metal

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const (
	// User is who logs in to the hosts, and may use sudo there.
	User = "ops"
	// labIP is the tests' own address on the bridge.
	labIP     = "10.77.0.1"
	mostHosts = 16
)

// Lab is a network with a depot and hosts on it. It lasts until its test ends.
type Lab struct {
	// KeyFile is the path of User's private key, and KnownHosts that of the hosts' public keys.
	KeyFile, KnownHosts string
	Depot               *Depot
	// Hosts are in the order in which they were added.
	Hosts []*Host

	t     *testing.T
	dir   string
	parts parts
}

// NewLab makes a lab with no hosts.
func NewLab(t *testing.T) *Lab {
	t.Helper()
	l := &Lab{t: t}
	require.NoError(t, json.Unmarshal([]byte(os.Getenv(partsVariable)), &l.parts), "TestMain must call metal.Main")

	// The path is kept short, unlike that of t.TempDir, because it leads to sockets.
	var err error
	l.dir, err = os.MkdirTemp(WorkFolder(), "lab")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(l.dir)) })

	// With no hardware address of its own, a bridge takes another whenever a host comes or goes.
	_, err = shell("", `ip link add lab address 02:00:00:00:00:01 up type bridge; ip address add "$1/24" dev lab`, labIP)
	require.NoError(t, err, "making the bridge, which only one lab can have at a time")
	t.Cleanup(func() { l.must(`ip link delete lab`) })

	l.KeyFile, l.KnownHosts = filepath.Join(l.dir, "id"), filepath.Join(l.dir, "known_hosts")
	l.must(file("files/keys.sh"))
	t.Cleanup(func() { l.must(`gpgconf --homedir gpg --kill gpg-agent`) })
	l.Depot = newDepot(l)
	return l
}

// AddHost boots a host that is in no cluster. It has kubeadm, kubelet and kubectl at the version, and holds them.
func (l *Lab) AddHost(name, version string) *Host {
	l.t.Helper()
	l.addHosts(version, name)
	return l.Host(name)
}

// Host returns the host of that name.
func (l *Lab) Host(name string) *Host {
	l.t.Helper()
	i := slices.IndexFunc(l.Hosts, func(h *Host) bool { return h.Name == name })
	require.GreaterOrEqual(l.t, i, 0, "there is no host %s", name)
	return l.Hosts[i]
}

func (l *Lab) addHosts(version string, names ...string) {
	l.t.Helper()
	require.LessOrEqual(l.t, len(l.Hosts)+len(names), mostHosts, "hosts in one lab")
	var group errgroup.Group
	for _, name := range names {
		h := newHost(l, name, len(l.Hosts)+1, version)
		l.Hosts = append(l.Hosts, h)
		group.Go(func() error { return h.install(version) })
	}
	require.NoError(l.t, group.Wait())
}

// must runs a script on this machine, in the lab's folder.
func (l *Lab) must(script string, args ...string) string {
	l.t.Helper()
	text, err := shell(l.dir, script, args...)
	require.NoError(l.t, err)
	return text
}

func (l *Lab) read(name string) string {
	l.t.Helper()
	text, err := os.ReadFile(filepath.Join(l.dir, name))
	require.NoError(l.t, err)
	return string(text)
}
