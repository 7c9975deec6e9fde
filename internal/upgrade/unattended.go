package upgrade

import (
	"slices"
	"time"
)

// Features is what workflows may know about the optional parts of a cluster's config.
type Features struct {
	// Calendar means that there are maintenance windows or freezes.
	Calendar bool `json:"calendar,omitempty"`
	// AlertHold is how long a new alert may hold the roll. Zero means that alerts are not looked at.
	AlertHold Duration `json:"alertHold,omitempty"`
	// SilenceLifetime is how long a silence lasts unless it is extended. Zero means that there are none.
	SilenceLifetime Duration `json:"silenceLifetime,omitempty"`
	Gates           bool     `json:"gates,omitempty"`
	Hooks           []Hook   `json:"hooks,omitempty"`
}

// SilenceInterval is how often a silence is extended, so that it outlasts one extension that fails.
func (f Features) SilenceInterval() time.Duration { return f.SilenceLifetime.Std() / 3 }

// HooksAt lists the hooks of one point, in order.
func (f Features) HooksAt(point HookPoint) []Hook {
	return slices.DeleteFunc(slices.Clone(f.Hooks), func(hook Hook) bool { return hook.Point != point })
}

// MayBackUp reports whether any hook runs early enough to back up etcd.
func (f Features) MayBackUp() bool {
	return len(f.HooksAt(BeforeUpgrade))+len(f.HooksAt(BeforeControlPlane)) > 0
}

// Opening is a span of time in which work may start.
type Opening struct {
	From time.Time `json:"from"`
	// Until is the end of the window, less its margin. It is zero where there is no calendar.
	Until time.Time `json:"until,omitzero"`
	// After completes "waiting for ...", if From is still to come.
	After string `json:"after,omitempty"`
}

// Covers reports whether work may start at that time.
func (o Opening) Covers(t time.Time) bool {
	return !t.Before(o.From) && (o.Until.IsZero() || t.Before(o.Until))
}

// HookPoint is where in a run a hook belongs. It is also its key in the config.
type HookPoint string

// The hook points.
const (
	BeforeUpgrade      HookPoint = "beforeUpgrade"
	AfterUpgrade       HookPoint = "afterUpgrade"
	BeforeControlPlane HookPoint = "beforeControlPlane"
	AfterControlPlane  HookPoint = "afterControlPlane"
	BeforeNode         HookPoint = "beforeNode"
	AfterNode          HookPoint = "afterNode"
)

// Hook names a command in the worker's config.
type Hook struct {
	Point HookPoint `json:"point"`
	Name  string    `json:"name"`
}

// Silence is which of a cluster's silences a run wants.
type Silence string

// The silences.
const (
	NoSilence           Silence = ""
	SilenceControlPlane Silence = "control-plane"
	SilenceWorkers      Silence = "workers"
)

// Alert is a critical alert that is firing.
type Alert struct {
	Name      string
	Namespace string
	// ID tells it from other alerts of that name: it is a hash of its labels.
	ID string
}

// Object is the alert as findings and waivers write it: alert/NAME or alert/NAMESPACE/NAME.
func (a Alert) Object() string {
	if a.Namespace == "" {
		return "alert/" + a.Name
	}
	return "alert/" + a.Namespace + "/" + a.Name
}

// Spare is a worker that was added for the length of a roll.
type Spare struct {
	ID string
	// Node is given only by a provider that has no InstanceID to find it by, and only once it has joined.
	Node string
}
