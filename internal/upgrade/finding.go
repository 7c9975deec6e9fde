package upgrade

import (
	"fmt"
	"slices"
	"strings"
)

// Check is the stable id of a pre-check and of its findings.
type Check string

// The checks that cannot be waived: without them there is nothing to run.
const (
	CheckReachable  Check = "reachable"
	CheckIdentity   Check = "identity"
	CheckLock       Check = "lock"
	CheckProvider   Check = "provider"
	CheckCordonOnly Check = "cordon-only"
	CheckCloudOnly  Check = "cloud-only"
	CheckSize       Check = "size"
	// CheckRollback is for a way back that is unrecorded or unsafe.
	CheckRollback Check = "rollback"
	// CheckPlatform is for a platform that cannot do what the run asks of it.
	CheckPlatform Check = "platform"
	// CheckRequest is for a fleet's request that one of its clusters cannot take.
	CheckRequest Check = "request"
)

// The checks that can be waived.
const (
	CheckVersionSkew        Check = "version-skew"
	CheckDowngrade          Check = "downgrade"
	CheckSkippedMinor       Check = "skipped-minor"
	CheckControlPlaneHealth Check = "control-plane-health"
	CheckEtcdHidden         Check = "etcd-hidden"
	CheckRBAC               Check = "rbac"
	CheckMaxUnavailable     Check = "max-unavailable"
	CheckPools              Check = "pools"
	CheckLeftAlone          Check = "left-alone"
	CheckBudgetImpossible   Check = "pdb-impossible"
	CheckBudgetExhausted    Check = "pdb-exhausted"
	CheckBudgetOverlap      Check = "pdb-overlap"
	CheckUndrainable        Check = "undrainable-pods"
	CheckReturningPods      Check = "returning-pods"
	CheckUnprotected        Check = "unprotected-workloads"
	CheckUnrecovered        Check = "unrecovered-workloads"
	CheckWebhooks           Check = "webhooks"
	CheckPinnedVolumes      Check = "pinned-volumes"
	CheckCapacity           Check = "capacity"
	CheckRemovedAPIs        Check = "removed-apis"
	CheckDoNotDisturb       Check = "do-not-disturb"
	CheckSelfHosted         Check = "self-hosted"
	CheckGroups             Check = "groups"
	CheckOwnership          Check = "ownership"
	CheckHosts              Check = "hosts"
	CheckPlatformPaused     Check = "platform-paused"
	CheckOtherRollout       Check = "other-rollout"
	CheckNotHandled         Check = "not-handled"
	CheckPlatformHealth     Check = "platform-health"
	CheckUpgradeable        Check = "upgradeable"
	CheckNotHonoured        Check = "not-honoured"
	CheckAlerts             Check = "alerts"
	CheckDependencies       Check = "dependencies"
	CheckBackup             Check = "backup"
	CheckDownloads          Check = "downloads"
	CheckHandEdits          Check = "hand-edits"
	// CheckSmokeTest only warns in a plan. A run that skips it runs no smoke test.
	CheckSmokeTest Check = "smoke-test"
	// CheckCalendar has no findings. A run that skips it pays no heed to windows and freezes.
	CheckCalendar Check = "calendar"
)

// WaivableChecks lists the checks that a request may skip and the config may waive.
func WaivableChecks() []Check {
	return []Check{
		CheckVersionSkew, CheckDowngrade, CheckSkippedMinor, CheckControlPlaneHealth, CheckEtcdHidden, CheckRBAC,
		CheckMaxUnavailable, CheckLeftAlone, CheckBudgetImpossible, CheckBudgetExhausted, CheckBudgetOverlap,
		CheckUndrainable, CheckReturningPods, CheckUnprotected, CheckWebhooks, CheckPinnedVolumes, CheckCapacity,
		CheckRemovedAPIs, CheckDoNotDisturb, CheckSelfHosted, CheckGroups, CheckOwnership,
		CheckHosts, CheckPlatformPaused, CheckOtherRollout, CheckNotHandled, CheckAlerts, CheckDependencies, CheckBackup,
		CheckCalendar, CheckPlatformHealth, CheckUpgradeable, CheckNotHonoured, CheckDownloads, CheckHandEdits, CheckSmokeTest,
		CheckUnrecovered, CheckPools,
	}
}

func (c Check) validateWaivable() error {
	if slices.Contains(WaivableChecks(), c) {
		return nil
	}
	var names []string
	for _, check := range WaivableChecks() {
		names = append(names, string(check))
	}
	return fmt.Errorf("%q is not a check that can be waived; those are %s", c, strings.Join(names, ", "))
}

// Severity is what a finding does to the verdict.
type Severity string

// The severities.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
)

// Finding is one thing that a pre-check found.
type Finding struct {
	Check    Check    `json:"check"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Objects are written kind/name or kind/namespace/name, in lower case.
	Objects []string `json:"objects,omitempty"`
	// MoreObjects counts the objects that were cut from a long list.
	MoreObjects int    `json:"moreObjects,omitempty"`
	Advice      string `json:"advice"`
	// WaivedBy says what waived the finding. A waived finding blocks nothing.
	WaivedBy string `json:"waivedBy,omitempty"`
}

// Blocks reports whether the finding stops an upgrade from starting.
func (f Finding) Blocks() bool { return f.Severity == Blocker && f.WaivedBy == "" }

// Blocked reports whether any of the findings blocks.
func Blocked(findings []Finding) bool { return slices.ContainsFunc(findings, Finding.Blocks) }

// BlockedForGood reports whether a finding blocks that neither time nor a waiver would clear.
func BlockedForGood(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool {
		return f.Blocks() && (f.Check == CheckPlatform || f.Check == CheckRollback || f.Check == CheckProvider || f.Check == CheckRequest)
	})
}

// Blockers says in one sentence why findings refuse a run.
func Blockers(findings []Finding) string {
	var checks []string
	for _, finding := range findings {
		if finding.Blocks() {
			checks = append(checks, string(finding.Check))
		}
	}
	return "blocked by the pre-checks: " + List(checks)
}

// Waiver waives one check for the objects that it names.
type Waiver struct {
	Check   Check    `json:"check" yaml:"check"`
	Objects Patterns `json:"objects" yaml:"objects"`
	Reason  string   `json:"reason,omitempty" yaml:"reason"`
}

// Waives reports whether the request or the config waives the check for the object.
func (r Run) Waives(check Check, object string) bool {
	return slices.Contains(r.SkipChecks, check) ||
		slices.ContainsFunc(r.Policy.Waivers, func(w Waiver) bool { return w.Check == check && w.Objects.Match(object) })
}

func (w Waiver) validate() error {
	if err := w.Check.validateWaivable(); err != nil {
		return err
	}
	if len(w.Objects) == 0 {
		return fmt.Errorf("the waiver of %s names no objects", w.Check)
	}
	return nil
}

// Block is a finding of the check that refuses a run.
func (c Check) Block(message, advice string, objects ...string) Finding {
	return Finding{Check: c, Severity: Blocker, Message: message, Advice: advice, Objects: objects}
}

// Warn is one that does not.
func (c Check) Warn(message, advice string, objects ...string) Finding {
	return Finding{Check: c, Severity: Warning, Message: message, Advice: advice, Objects: objects}
}

// NodeObject is how a finding names a node, and so what a waiver matches.
func NodeObject(name string) string { return "node/" + name }
