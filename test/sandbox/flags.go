package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// controllers leaves out attach-detach on purpose, so that tests can stage VolumeAttachments themselves.
var controllers = []string{
	"clusterrole-aggregation-controller",
	"daemonset-controller",
	"deployment-controller",
	"disruption-controller",
	"endpointslice-controller",
	"garbage-collector-controller",
	"job-controller",
	"namespace-controller",
	"node-lifecycle-controller",
	"persistentvolume-binder-controller",
	"persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller",
	"pod-garbage-collector-controller",
	"replicaset-controller",
	"serviceaccount-controller",
	"statefulset-controller",
	"taint-eviction-controller",
}

func etcdFlags(ctx context.Context, etcd, data, clientURL, peerURL string) []string {
	flags := []string{
		"--data-dir=" + data,
		"--listen-client-urls=" + clientURL,
		"--advertise-client-urls=" + clientURL,
		"--listen-peer-urls=" + peerURL,
		"--initial-advertise-peer-urls=" + peerURL,
		"--initial-cluster=default=" + peerURL,
		// A lone member still waits out an election before it serves.
		"--heartbeat-interval=50",
		"--election-timeout=250",
	}
	// Not every etcd has this flag, and some that do leave it out of their help.
	const noFsync = "--unsafe-no-fsync"
	if exec.CommandContext(ctx, etcd, noFsync, "--version").Run() == nil {
		flags = append(flags, noFsync)
	}
	return flags
}

func (p *controlPlane) apiServerFlags() []string {
	key := filepath.Join(p.dir, keyFile)
	return append([]string{
		"--etcd-servers=" + p.etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		fmt.Sprintf("--secure-port=%d", p.port),
		"--endpoint-reconciler-type=none",
		"--egress-selector-config-file=" + filepath.Join(p.dir, egressFile),
		"--service-cluster-ip-range=198.18.0.0/16",
		"--tls-cert-file=" + filepath.Join(p.dir, certFile),
		"--tls-private-key-file=" + key,
		"--token-auth-file=" + filepath.Join(p.dir, tokenFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://sandbox.invalid",
		"--service-account-key-file=" + key,
		"--service-account-signing-key-file=" + key,
		"--disable-admission-plugins=ServiceAccount",
		"--allow-privileged",
		"--enable-priority-and-fairness=false",
		"--profiling=false",
		"--delete-collection-workers=8",
		// Without it, watches resume from etcd's history, so the observer misses nothing across a restart.
		fmt.Sprint("--watch-cache=", p.watchCache),
	}, p.auditFlags...)
}

func (p *controlPlane) controllerManagerFlags() []string {
	return append(p.clientFlags(),
		"--controllers="+strings.Join(controllers, ","),
		"--node-monitor-period="+(p.nodeGrace/12).String(),
		"--node-monitor-grace-period="+p.nodeGrace.String(),
	)
}

// clientFlags are those that the controller manager and the scheduler share.
func (p *controlPlane) clientFlags() []string {
	return []string{
		"--kubeconfig=" + filepath.Join(p.dir, adminConfig),
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	}
}
