package precheck

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

// inventory takes the API servers' versions separated by spaces.
func inventory(apiServers string, machines ...upgrade.Machine) upgrade.Inventory {
	inv := upgrade.Inventory{Machines: machines}
	for text := range strings.FieldsSeq(apiServers) {
		inv.APIServers = append(inv.APIServers, version(text))
	}
	return inv
}

func worker(name, kubelet string) upgrade.Machine {
	return upgrade.Machine{Name: name, Pool: upgrade.DefaultPool, Role: upgrade.Worker, Version: version(kubelet), Health: upgrade.Healthy}
}

func controlPlane(name, kubelet string) upgrade.Machine {
	m := worker(name, kubelet)
	m.Role = upgrade.ControlPlane
	return m
}

func ignored(m upgrade.Machine) upgrade.Machine {
	m.Ignored = true
	return m
}

func cordoned(m upgrade.Machine) upgrade.Machine {
	m.Cordoned, m.CordonedByOther = true, true
	return m
}

func TestVersionsThatKubernetesDoesNotSupportBlock(t *testing.T) {
	const skew, down, skipped = upgrade.CheckVersionSkew, upgrade.CheckDowngrade, upgrade.CheckSkippedMinor
	cp1, cp2, w1 := controlPlane("cp1", "1.33.4"), controlPlane("cp2", "1.33.4"), worker("w1", "1.33.4")
	for _, c := range []struct {
		name  string
		inv   upgrade.Inventory
		run   upgrade.Run // to 1.34.3, unless it says otherwise
		check upgrade.Check
		says  string
	}{
		{"the next minor", inventory("1.33.4", cp1, w1), newRun(), "", ""},
		{"a half-upgraded control plane", inventory("1.34.3 1.33.4", controlPlane("cp1", "1.34.3"), cp2, w1), newRun(), "", ""},
		{"one control-plane node by name", inventory("1.33.4", cp1, cp2, w1), newRun(naming("cp1")), "", ""},
		{"a provider that moves a managed control plane", inventory("1.33.4-eks-1", w1), newRun(withControlPlaneProvider), "", ""},
		{"a managed control plane at the target", inventory("1.34.3-eks-1", w1), newRun(), "", ""},
		{"workers a patch ahead of the API server", inventory("1.34.1", w1), newRun(workersOnly), "", ""},
		{"workers to below the API server", inventory("1.35.0", w1), newRun(workersOnly), "", ""},
		{"a worker back by name", inventory("1.33.4", cp1, w1), newRun(to("1.30.0"), naming("w1")), "", ""},
		{"a worker that is ahead, back by name", inventory("1.33.4", worker("w1", "1.34.3")), newRun(to("1.33.4"), naming("w1")), "", ""},
		{"a kubelet left three minors behind", inventory("1.33.4", cp1, worker("w1", "1.31.0")), newRun(), "", ""},
		{"a kubelet too far behind, being repaired", inventory("1.34.3", worker("w1", "1.29.0")), newRun(), "", ""},

		{"a patch back", inventory("1.33.4", cp1, w1), newRun(to("1.33.3")), down, "--role worker"},
		{"below any one API server", inventory("1.33.4 1.34.3", cp1), newRun(to("1.33.5")), down, "runs v1.34.3"},
		{"a control-plane node back by name", inventory("1.33.4", cp1), newRun(to("1.33.3"), naming("cp1")), down, "cannot go back"},
		{"three minors on", inventory("1.31.2", controlPlane("cp1", "1.31.2")), newRun(), skipped, "1.31 -> 1.32 -> 1.33 -> 1.34"},
		{"a mistyped minor", inventory("1.33.4"), newRun(to("1.343.0"), withControlPlaneProvider), skipped, "1.35 -> ... -> 1.343"},
		{"another major", inventory("1.33.4", cp1), newRun(to("2.33.0")), skipped, "another major"},

		{"API servers two minors apart", inventory("1.34.3 1.32.0"), newRun(to("1.32.0"), workersOnly), skew, "more than one minor apart"},
		{"a managed control plane a patch short", inventory("1.34.1", w1), newRun(), skew, "nothing would move it"},
		{"an API server behind its own kubelet", inventory("1.34.1", controlPlane("cp1", "1.34.3")), newRun(), skew, "nothing would move it"},
		{"workers ahead of a managed control plane", inventory("1.33.4", w1), newRun(workersOnly, withControlPlaneProvider), skew, "does not move"},
		{"a control plane that is filtered out", inventory("1.33.4", cp1, w1), newRun(workersOnly), skew, "leaves control-plane nodes behind"},
		{"a control-plane node that is ignored", inventory("1.33.4", cp1, ignored(cp2), w1), newRun(), skew, "leaves control-plane nodes behind"},
		{"a control-plane node that is left alone", inventory("1.33.4", cp1, cordoned(cp2), w1), newRun(), skew, "leaves control-plane nodes behind"},
		{"a kubelet that is ahead already", inventory("1.33.4", cp1, worker("w1", "1.34.3")), newRun(), skew, "are newer than an API server"},
		{"an ignored kubelet left four behind", inventory("1.33.4", cp1, ignored(worker("w1", "1.30.9"))), newRun(), skew, "more than 3 minors behind"},
		{"a target four minors back", inventory("1.33.4", cp1, w1), newRun(to("1.29.0"), naming("w1")), skew, "choose 1.30 or later"},
	} {
		t.Run(c.name, func(t *testing.T) {
			plan := (&Snapshot{run: c.run, inv: c.inv}).Plan()
			var blockers []upgrade.Check
			for _, f := range upgrade.Where(plan.Findings, upgrade.Finding.Blocks) {
				blockers = append(blockers, f.Check)
			}
			if c.check == "" {
				assert.Empty(t, blockers, plan.Findings)
				return
			}
			assert.Equal(t, []upgrade.Check{c.check}, blockers, plan.Findings)
			assert.Contains(t, said(plan, c.check), c.says)
		})
	}
}
