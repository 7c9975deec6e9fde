//go:build real && linux

package real

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/metal"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

// findings plans, and returns what the checks of hosts found as "severity check objects: message".
func (w *world) findings(target string) (lines []string) {
	ofHosts := []upgrade.Check{upgrade.CheckHosts, upgrade.CheckDownloads, upgrade.CheckHandEdits, upgrade.CheckBackup, upgrade.CheckSmokeTest}
	for _, f := range rig.Decode[upgrade.Plan](w.Refit("plan", "--to", target, "-o", "json")).Findings {
		if slices.Contains(ofHosts, f.Check) {
			lines = append(lines, string(f.Severity)+" "+string(f.Check)+" "+strings.Join(f.Objects, ",")+": "+f.Message)
		}
	}
	return lines
}

// files sums up what a plan could be tempted to change.
func (w *world) files() (sums []string) {
	for _, h := range w.cluster.Hosts {
		sums = append(sums, h.MustRun(`find /etc /root /tmp /var/cache /var/lib/apt /var/lib/dpkg /var/lib/kubelet/config.yaml -type d -print -o -type f -exec md5sum {} + | sort
			ls /var/lib; ctr -n k8s.io content ls -q | sort`))
	}
	return sums
}

func TestThePlanFindsWhatHostsWouldLackOrLose(t *testing.T) {
	w := newWorld(t, 1, 1)
	w.start(config{})
	cp1, w1, depot := w.cluster.Host("cp1"), w.cluster.Host("w1"), w.cluster.Depot
	finds := func(target string, patterns ...string) {
		t.Helper()
		found := w.findings(target)
		if assert.Len(t, found, len(patterns), strings.Join(found, "\n")) {
			for i := range patterns {
				assert.Regexp(t, patterns[i], found[i])
			}
		}
	}
	// edit changes a file, and returns what puts it back.
	edit := func(h *metal.Host, file, old, edited string) func() {
		text := h.Read(file)
		assert.Contains(t, text, old)
		h.Write(file, strings.Replace(text, old, edited, 1))
		return func() { h.Write(file, text) }
	}

	t.Log("a cluster as kubeadm made it has no findings, and is left as it was")
	before := w.files()
	finds(sandbox.NewVersion)
	assert.Equal(t, before, w.files())

	t.Log("packages and images that are missing, or cannot be asked for")
	assert.Contains(t, w.findings("1.34.99"), "blocker downloads node/cp1,node/w1: the package repository has no v1.34.99 of kubeadm, kubectl, kubelet")
	depot.WithholdImage("kube-proxy:" + sandbox.NewVersion)
	depot.WithholdImage("etcd:3.6.5-0")
	depot.WithholdPackage("kubelet", sandbox.NewVersion)
	finds(sandbox.NewVersion, "blocker downloads node/cp1,node/w1: the package repository has no v1.34.3 of kubelet$",
		`blocker downloads node/cp1: the registry has no \S+/etcd:3.6.5-0, \S+/kube-proxy:v1.34.3$`, `blocker downloads node/w1: the registry has no \S+/kube-proxy:v1.34.3$`)
	depot.Restore()
	depot.WithholdRepository(sandbox.NewVersion)
	assert.Contains(t, w.Refit("plan", "--to", "1.34").Exits(2), "has no release of v1.34")
	depot.Restore()
	depot.GoOffline()
	offline := w.findings(sandbox.NewVersion)
	assert.Regexp(t, "warning downloads node/cp1,node/w1: the package repository does not answer", offline)
	assert.Regexp(t, "warning downloads node/w1: refit cannot tell whether the host can pull", offline)
	assert.NotRegexp(t, "blocker", offline)
	assert.Contains(t, w.Upgrade().Exits(3), "the roll would get stuck at w1", "web has a budget, and no other worker")
	assert.Contains(t, w.Upgrade("--skip-check", "pdb-impossible").Exits(1), "downloading, before any change: it failed on cp1, w1")
	depot.Restore()

	t.Log("a mirror may be written with its path")
	const containerd = "/etc/containerd/config.toml"
	undoMirror := edit(w1, containerd, metal.PlainURL, metal.PlainURL+"/v2")
	finds(sandbox.NewVersion)
	undoMirror()

	t.Log("a flag that the new kubelet lacks stops the run before any change")
	w1.Write("/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--register-schedulable=true\n")
	w1.MustRun("systemctl restart kubelet")
	assert.Contains(t, w.Upgrade("--skip-check", "pdb-impossible").Exits(1), "kubelet v1.34.3 would not start here (unknown flag: --register-schedulable)")
	assert.Contains(t, cp1.MustRun("kubeadm version -o short"), sandbox.OldVersion)
	assert.Empty(t, w.observer.Record().Cordons)

	t.Log("no room for a snapshot")
	cp1.MustRun("mkdir /var/lib/refit/etcd-snapshots; mount -t tmpfs -o size=100m small /var/lib/refit/etcd-snapshots")
	finds(sandbox.NewVersion, `blocker backup : no snapshot of etcd can be taken: cp1 needs 5\d\d MiB free`)
	cp1.MustRun("umount /var/lib/refit/etcd-snapshots")

	t.Log("hand edits block, unless a patch would make them again")
	const scheduler = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	undo := edit(cp1, scheduler, "    image:", "    - --profiling=false\n    env: [{name: VAULT_TOKEN, value: hunter2}]\n    image:")
	edit(w1, "/var/lib/kubelet/config.yaml", "kind:", "maxPods: 250\nkind:")
	finds(sandbox.NewVersion, "blocker hand-edits node/cp1: kubeadm would rewrite "+scheduler+", and lose --profiling=false; the variable VAULT_TOKEN: <hidden>$",
		"blocker hand-edits node/w1: kubeadm would rewrite /var/lib/kubelet/config.yaml, and lose maxPods: 250$")
	undo()
	edit(cp1, scheduler, "    image:", "    - --profiling=false\n    image:")
	cp1.Write("/etc/patches/kube-scheduler+json.json", `[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--profiling=false"}]`)
	w1.Write("/etc/patches/kubeletconfiguration.yaml", "maxPods: 250\n")
	w.Worker.Kill()
	w.start(config{kubeadm: "flags: [--patches=/etc/patches]"})
	finds(sandbox.NewVersion)
	w1.MustRun("rm -r /etc/patches")
	finds(sandbox.NewVersion, "warning hand-edits node/w1: refit cannot tell whether kubeadm would drop edits from config.yaml")
}
