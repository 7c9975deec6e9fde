//go:build real && linux

package real

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/metal"
	"github.com/refit-project/refit/test/rig"
)

func TestOneControlPlaneAndTwoWorkers(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.observer.AddSingleReplica()
	w.start(config{})

	run := w.Refit("upgrade", "--to", "1.34", "--yes")
	w.AwaitOutput(run, "upgrading the control plane on cp1")
	w.cluster.Depot.GoOffline() // whatever is downloaded from here on fails the run
	output := run.Exits(0)
	t.Log(output)

	w.upgraded()
	w.drainsWaitedForTheAddOns()
	assert.Contains(t, output, "from v1.33.4 to v1.34.3")
	assert.Regexp(t, "`kubeadm upgrade apply` to finish on cp1 \\(now: \\[", output)
	assert.Contains(t, output, "the smoke test after the upgrade passed on 3 nodes")
	status := w.Status()
	assert.Empty(t, status.Warnings)
	require.Len(t, status.EtcdSnapshots, 1)
	snapshot := status.EtcdSnapshots[0]
	assert.Contains(t, output, "etcd snapshot: cp1:"+snapshot.Path)
	assert.Contains(t, w.Refit("report").Exits(0), snapshot.Path)
	assert.Equal(t, "600 root\n", w.cluster.Host("cp1").MustRun("stat -c '%a %U' "+snapshot.Path))
	for _, h := range w.cluster.Hosts {
		assert.Contains(t, h.Read(metal.AptSource), "v1.34")
		assert.Equal(t, "kubeadm\nkubectl\nkubelet\n", h.MustRun("apt-mark showhold"))
		assert.Empty(t, h.MustRun("find /var/cache -name 'refit*'"), "downloads left on %s", h.Name)
	}
}

func (w *world) drainsWaitedForTheAddOns() {
	ctx, cordons := w.T.Context(), w.observer.Record().Cordons
	require.NotEmpty(w.T, cordons)
	dns, err := w.Client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	w.Must(err)
	i := slices.IndexFunc(dns.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == appsv1.DeploymentProgressing })
	assert.LessOrEqual(w.T, dns.Status.Conditions[i].LastUpdateTime.Time, cordons[0].At, "the end of CoreDNS's rollout, and the first cordon")

	proxies, err := w.Client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "k8s-app=kube-proxy"})
	w.Must(err)
	for _, pod := range proxies.Items {
		i := slices.IndexFunc(cordons, func(c metal.Cordon) bool { return c.Node == pod.Spec.NodeName })
		assert.Less(w.T, pod.CreationTimestamp.Time, cordons[i].At, "the new kube-proxy on %s, and its cordon", pod.Spec.NodeName)
	}
}

func TestThreeControlPlanesAndTwoWorkers(t *testing.T) {
	w := newWorld(t, 3, 2)
	w.start(config{})

	// Every pod is Ready, and only etcd knows of this member.
	cp1 := w.cluster.Host("cp1")
	added := askEtcd(cp1, "cluster/member/add", `{"peerURLs": ["https://127.0.0.1:1"], "isLearner": true}`)
	assert.Contains(t, w.Upgrade().Exits(3), "the etcd member at https://127.0.0.1:1 is a learner")
	_, id, _ := strings.Cut(added, `"member":{"ID":"`)
	id, _, _ = strings.Cut(id, `"`)
	askEtcd(cp1, "cluster/member/remove", fmt.Sprintf(`{"ID": %q}`, id))

	t.Log(w.Upgrade().Exits(0))
	w.upgraded()
	w.drainsWaitedForTheAddOns()

	// Once the first node is cordoned, a server may be down only while its own node is out of service.
	record := w.observer.Record()
	t.Log(record)
	for _, change := range record.Changes {
		if change.At.After(record.Cordons[0].At) && change.Error != "" && change.Server.Kind == metal.Etcd {
			assert.True(t, cordonedAt(record, change.Server.Host, change.At), "%s went down at %s", change.Server, change.At)
		}
	}
	for _, cordon := range record.Cordons {
		assert.Empty(t, record.DownAt(cordon.At), "down as %s was cordoned or uncordoned, at %s", cordon.Node, cordon.At)
	}
}

func cordonedAt(record metal.Record, node string, at time.Time) (cordoned bool) {
	for _, cordon := range record.Cordons {
		if cordon.Node == node && cordon.At.Before(at) {
			cordoned = cordon.Cordoned
		}
	}
	return cordoned
}

// askEtcd tries for a while, because etcd takes no new member until the others have been connected for some seconds.
func askEtcd(h *metal.Host, method, request string) string {
	return h.MustRun(fmt.Sprintf(`cd /etc/kubernetes/pki/etcd
		curl -sS --fail --retry 10 --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key -d '%s' https://127.0.0.1:2379/v3/%s | tr -d ' '`, request, method))
}

func TestAWorkerThatIsKilledMidwayTakesUpItsJobsAndHostsReboot(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.start(config{kubeadm: "reboot: true"})
	crashWhen := func(h *metal.Host, job, step string) {
		w.Await(step+" on "+h.Name, func() bool {
			_, err := h.Run(fmt.Sprintf("grep -q '%s' /var/lib/refit/jobs/*-%s-*/output", step, job))
			return err == nil
		})
		w.Worker.Kill()
		assert.Empty(t, h.MustRun(fmt.Sprintf("find /var/lib/refit/jobs/*-%s-* -name status", job)), "the job is still at work")
		w.Worker.Restart()
	}

	w.Upgrade("--detach").Exits(0)
	crashWhen(w.cluster.Host("cp1"), "control-plane", "staticpods")
	var canary string
	w.Await("a worker's turn", func() bool {
		cordons := w.observer.Record().Cordons
		i := slices.IndexFunc(cordons, func(c metal.Cordon) bool { return c.Node != "cp1" })
		if i >= 0 {
			canary = cordons[i].Node
		}
		return i >= 0
	})
	crashWhen(w.cluster.Host(canary), "kubelet", "installing kubeadm")
	t.Log(w.Refit("watch", rig.Name).Exits(0))

	w.upgraded()
	for _, h := range w.cluster.Hosts {
		assert.Equal(t, 2, h.Boots(), "boots of %s", h.Name)
		assert.Equal(t, "1\n", h.MustRun("cat /var/lib/refit/jobs/*/output | grep -c '^refit: kubeadm upgrade'"), "runs of kubeadm on %s", h.Name)
	}
}
