//go:build real && linux

package real

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/metal"
	"github.com/refit-project/refit/test/sandbox"
)

// TestBesideTheStepsOfKubeadmsManual logs the figures of both. Only refit has to spare the workloads.
func TestBesideTheStepsOfKubeadmsManual(t *testing.T) {
	t.Run("refit", func(t *testing.T) {
		w := newWorld(t, 1, 2)
		w.observer.AddSingleReplica()
		w.start(config{})
		w.measure(func() { t.Log(w.Upgrade().Exits(0)) })
		t.Logf("by step: %v", w.Status().StepTimes)
		w.upgraded()
	})
	t.Run("script", func(t *testing.T) {
		w := newWorld(t, 1, 2)
		w.observer.AddSingleReplica()
		w.measure(w.followTheManual)
	})
}

// followTheManual takes the steps of "Upgrading kubeadm clusters" and "Upgrading Linux nodes", on one host after another.
func (w *world) followTheManual() {
	install := func(packages ...string) string {
		return fmt.Sprintf("apt-mark unhold %[1]s; apt-get -qq update; apt-get -qq install %[2]s; apt-mark hold %[1]s\n",
			strings.Join(packages, " "), strings.Join(append(packages, ""), "='"+strings.TrimPrefix(sandbox.NewVersion, "v")+"-*' "))
	}
	// A control-plane host's new kubelet restarts the API server, so each command is given until it succeeds, as a person would.
	persist := func(what string, command func() (string, error)) {
		w.Await(what, func() bool {
			_, err := command()
			return err == nil
		})
	}
	kubectl := func(args ...string) {
		persist("kubectl "+args[0], func() (string, error) { return w.cluster.Kubectl(args...) })
	}
	for _, h := range w.cluster.Hosts {
		h.MustRun("sed -i 's/v1.33/v1.34/' " + metal.AptSource + "\n" + install("kubeadm"))
		if h == w.cluster.ControlPlanes[0] {
			h.MustRun("kubeadm upgrade apply --yes --ignore-preflight-errors=SystemVerification " + sandbox.NewVersion)
		} else {
			persist("kubeadm on "+h.Name, func() (string, error) {
				return h.Run("kubeadm upgrade node --ignore-preflight-errors=SystemVerification")
			})
		}
		kubectl("drain", "--ignore-daemonsets", h.Name)
		h.MustRun(install("kubelet", "kubectl") + "systemctl daemon-reload; systemctl restart kubelet")
		kubectl("uncordon", h.Name)
	}
	kubectl("wait", "nodes", "--all", "--for=jsonpath={.status.nodeInfo.kubeletVersion}="+sandbox.NewVersion, "--timeout=5m")
	kubectl("wait", "--namespace=default", "deployments", "--all", "--for=condition=Available", "--timeout=5m")
}

func (w *world) measure(upgrade func()) {
	began := time.Now()
	upgrade()
	took, record := time.Since(began), w.observer.Record()
	assert.Empty(w.T, w.Outdated(), "nodes on the old version")

	cordonedAt, out := map[string]time.Time{}, map[string]time.Duration{}
	for _, cordon := range record.Cordons {
		if cordon.Cordoned {
			cordonedAt[cordon.Node] = cordon.At
		} else {
			out[cordon.Node] += cordon.At.Sub(cordonedAt[cordon.Node]).Round(time.Second)
		}
	}
	w.T.Logf("it took %s; cordoned for %v; %d of %d requests failed", took.Round(time.Second), out, len(record.Failures), record.Requests)
}
