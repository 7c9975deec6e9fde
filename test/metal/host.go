//go:build linux

package metal

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"
)

// The files that lead a host's apt to Kubernetes's packages, where upstream's manual puts them.
const (
	AptSource  = "/etc/apt/sources.list.d/kubernetes.list"
	AptKeyring = "/etc/apt/keyrings/kubernetes-apt-keyring.gpg"
)

// capabilities leave out SYS_BOOT, SYS_MODULE and SYS_TIME, with which a host could change the machine under it.
const capabilities = `CAP_AUDIT_WRITE CAP_BPF CAP_CHOWN CAP_DAC_OVERRIDE CAP_DAC_READ_SEARCH CAP_FOWNER CAP_FSETID
	CAP_IPC_LOCK CAP_IPC_OWNER CAP_KILL CAP_LEASE CAP_LINUX_IMMUTABLE CAP_MKNOD CAP_NET_ADMIN CAP_NET_BIND_SERVICE
	CAP_NET_BROADCAST CAP_NET_RAW CAP_SETFCAP CAP_SETGID CAP_SETPCAP CAP_SETUID CAP_SYS_ADMIN CAP_SYS_CHROOT
	CAP_SYS_NICE CAP_SYS_PTRACE CAP_SYS_TTY_CONFIG`

// Host is a container that passes for a machine.
type Host struct {
	Name, IP string

	lab    *Lab
	number int
	dir    string
	// boots counts the starts, and cuts the power cuts. A cut is counted before it is made.
	boots, cuts atomic.Int64
}

// newHost makes a host's disk and powers it on. It does not wait for the boot.
func newHost(l *Lab, name string, number int, version string) *Host {
	l.t.Helper()
	h := &Host{Name: name, IP: fmt.Sprint("10.77.0.", 10+number), lab: l, number: number, dir: filepath.Join(l.dir, "hosts", name)}
	// containerd and the kubelet get plain folders, since neither works on an overlay. The overlay is volatile: it
	// skips every sync, which matters only if the machine itself stops.
	l.must(`mkdir -p "$1" && cd "$1" && mkdir -m 755 root upper work containerd kubelet
		mount -t overlay -o "volatile,lowerdir=$2,upperdir=$1/upper,workdir=$1/work" overlay root`, h.dir, l.parts.Root)
	l.t.Cleanup(func() { l.must(`umount --lazy "$1/root"`, h.dir) })
	h.configure(version)
	h.powerOn()
	l.t.Cleanup(func() {
		if l.t.Failed() {
			tail, err := h.Run(`journalctl --no-pager --lines 15 --unit kubelet | cut -c -300`)
			l.t.Logf("the kubelet's journal on %s ends (error: %v):\n%s", name, err, tail)
		}
	})
	return h
}

func (h *Host) configure(version string) {
	l := h.lab
	l.t.Helper()
	granted, err := json.Marshal(strings.Fields(capabilities))
	require.NoError(l.t, err)
	values := map[string]any{
		"Name": h.Name, "Number": h.number, "Dir": h.dir, "Capabilities": string(granted), "Registry": Registry, "Mirror": PlainURL,
		// A relative path is beneath our own cgroup.
		"Cgroup": filepath.Join(filepath.Base(WorkFolder()), filepath.Base(l.dir)+"-"+h.Name),
	}
	require.NoError(l.t, os.WriteFile(filepath.Join(h.dir, "config.json"), []byte(render("files/runc.json", values)), 0o600))
	for path, text := range map[string]string{
		"/boot.sh":           file("files/boot.sh"),
		"/usr/bin/systemctl": file("files/systemctl.sh"),
		"/etc/hostname":      h.Name + "\n",
		"/etc/machine-id":    fmt.Sprintf("%032x\n", h.number),
		"/etc/resolv.conf":   "nameserver 127.0.0.1\n",
		// containerd asks the registry itself for what a mirror lacks, and must hear "not found" from that too.
		"/etc/hosts":                              fmt.Sprintf("127.0.0.1 localhost\n%s %s\n%s %s\n", h.IP, h.Name, labIP, Registry),
		"/etc/ssl/certs/ca-certificates.crt":      string(l.Depot.certificates),
		"/etc/containerd/config.toml":             render("files/containerd.toml", values),
		"/etc/cni/net.d/10-lab.conflist":          render("files/cni.json", values),
		"/home/" + User + "/.ssh/authorized_keys": l.read("id.pub"),
		AptKeyring: l.Depot.Key,
		AptSource:  fmt.Sprintf("deb [signed-by=%s] %s%s /\n", AptKeyring, SecureURL, repository(version)),
	} {
		h.Write(path, text)
	}
	l.must(`key=$1/etc/ssh/ssh_host_ed25519_key
		ssh-keygen -q -N '' -t ed25519 -f "$key"
		echo "$2 $(cat "$key.pub")" >>known_hosts`, h.Path("/"), h.IP)
}

func (h *Host) install(version string) error {
	if err := h.awaitBoot(); err != nil {
		return err
	}
	_, err := h.Run(fmt.Sprintf(`apt-get -qq update
		apt-get -qq install kubeadm=%[1]s kubelet=%[1]s kubectl=%[1]s
		apt-mark hold kubeadm kubelet kubectl
		systemctl enable kubelet`, release(version)+"-1.1"))
	return err
}

// Run runs a script on the host as root, with `sh -e`, and returns its stdout. An error quotes its stderr too.
// It does not go through SSH. To leave something running, use systemd-run.
func (h *Host) Run(script string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	text, err := output(h.runc(ctx, "exec", "--env", "KUBECONFIG=/etc/kubernetes/admin.conf", h.Name, "sh", "-ec", script))
	if err != nil {
		err = fmt.Errorf("running `%s` on %s: %w", script, h.Name, err)
	}
	return text, err
}

// MustRun is Run, and fails the test on an error.
func (h *Host) MustRun(script string) string {
	h.lab.t.Helper()
	text, err := h.Run(script)
	require.NoError(h.lab.t, err)
	return text
}

// Path is where the tests find a file of the host's disk. What the host keeps in memory, such as /run, is not there.
func (h *Host) Path(path string) string {
	for _, folder := range []string{"containerd", "kubelet"} {
		if rest, found := strings.CutPrefix(path+"/", "/var/lib/"+folder+"/"); found {
			return filepath.Join(h.dir, folder, rest)
		}
	}
	return filepath.Join(h.dir, "root", path)
}

// Read reads a file of the host's disk.
func (h *Host) Read(path string) string {
	h.lab.t.Helper()
	text, err := os.ReadFile(h.Path(path))
	require.NoError(h.lab.t, err)
	return string(text)
}

// Write writes a file of the host's disk, and makes its folder. A new file that starts with #! can be run.
func (h *Host) Write(path, text string) {
	h.lab.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	require.NoError(h.lab.t, os.MkdirAll(filepath.Dir(h.Path(path)), 0o755))
	require.NoError(h.lab.t, os.WriteFile(h.Path(path), []byte(text), mode))
}
