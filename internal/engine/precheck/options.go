package precheck

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// bypassesBudgets keeps the most dangerous plan from looking the cleanest.
func bypassesBudgets(v *view) []upgrade.Finding {
	if !v.run.Policy.Drain.CordonOnly || len(v.pending) == 0 {
		return nil
	}
	return []upgrade.Finding{upgrade.CheckCordonOnly.Warn(
		"machines will be updated with their pods on them, so no disruption budget is honoured, and none was checked",
		"use cordon-only for updates that leave containers running")}
}

func endlessWaits(v *view) []upgrade.Finding {
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		if v.rules.Selects(pod) && kube.LongRunning(pod) {
			findings = append(findings, upgrade.CheckUndrainable.Warn(
				"drain.waitFor selects pods that never finish by themselves, so their nodes cannot drain until someone removes them",
				"narrow the selectors to pods that finish, such as those of Jobs", podObject(pod)))
		}
	}
	return findings
}

// shortTimeout only warns, since most pods stop long before their grace period is over.
func shortTimeout(v *view) []upgrade.Finding {
	policy := v.run.Policy.Drain
	if policy.Timeout == upgrade.DefaultDrainTimeout {
		return nil
	}
	var findings []upgrade.Finding
	for _, pod := range v.affected {
		seconds := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0)
		if policy.GracePeriod >= 0 {
			seconds = int64(policy.GracePeriod)
		}
		if grace := upgrade.Duration(time.Duration(seconds) * time.Second); v.evicts(pod) && grace > policy.Timeout {
			findings = append(findings, upgrade.CheckUndrainable.Warn(
				fmt.Sprintf("pods have a grace period of %s, and the drain timeout of %s gives their node up before that", grace, policy.Timeout),
				"raise the drain timeout, or leave it unset so that every pod gets its time", podObject(pod)))
		}
	}
	return findings
}
