package upgrade

// Overrides are the parts of a Policy that one request may change. Nil keeps the cluster's setting.
type Overrides struct {
	MaxUnavailable *Amount `json:"maxUnavailable,omitempty"`
	MaxSurge       *Amount `json:"maxSurge,omitempty"`
	TopologyKey    *string `json:"topologyKey,omitempty"`

	DrainTimeout       *Duration `json:"drainTimeout,omitempty"`
	CordonOnly         *bool     `json:"cordonOnly,omitempty"`
	DrainForce         *bool     `json:"drainForce,omitempty"`
	DeleteEmptyDirData *bool     `json:"deleteEmptyDirData,omitempty"`
	GracePeriod        *int      `json:"gracePeriod,omitempty"`
	IgnoreDaemonSets   *bool     `json:"ignoreDaemonSets,omitempty"`
	Handoff            *bool     `json:"handoff,omitempty"`

	ReadyTimeout         *Duration `json:"readyTimeout,omitempty"`
	ValidationTimeout    *Duration `json:"validationTimeout,omitempty"`
	PostDrainDelay       *Duration `json:"postDrainDelay,omitempty"`
	StabilityPeriod      *Duration `json:"stabilityPeriod,omitempty"`
	BastionInterval      *Duration `json:"bastionInterval,omitempty"`
	ControlPlaneInterval *Duration `json:"controlPlaneInterval,omitempty"`
	NodeInterval         *Duration `json:"nodeInterval,omitempty"`

	MaxFailures         *int       `json:"maxFailures,omitempty"`
	OnFailure           *OnFailure `json:"onFailure,omitempty"`
	FailOnDrainError    *bool      `json:"failOnDrainError,omitempty"`
	FailOnValidateError *bool      `json:"failOnValidateError,omitempty"`

	StartDeadline *Duration `json:"startDeadline,omitempty"`
	SpareWorkers  *int      `json:"spareWorkers,omitempty"`
}

// With returns the policy with the overrides applied.
func (p Policy) With(o Overrides) Policy {
	override(&p.MaxSurge, o.MaxSurge)
	if p.MaxSurge.Value == 0 && p.SurgeOnly {
		p.MaxUnavailable = DefaultPolicy().MaxUnavailable
	}
	override(&p.MaxUnavailable, o.MaxUnavailable)
	override(&p.TopologyKey, o.TopologyKey)
	override(&p.Drain.Timeout, o.DrainTimeout)
	override(&p.Drain.CordonOnly, o.CordonOnly)
	override(&p.Drain.Force, o.DrainForce)
	override(&p.Drain.DeleteEmptyDirData, o.DeleteEmptyDirData)
	override(&p.Drain.GracePeriod, o.GracePeriod)
	override(&p.Drain.IgnoreDaemonSets, o.IgnoreDaemonSets)
	if o.Handoff != nil {
		p.Drain.Handoff = handoffOf(*o.Handoff)
	}
	override(&p.ReadyTimeout, o.ReadyTimeout)
	override(&p.ValidationTimeout, o.ValidationTimeout)
	override(&p.PostDrainDelay, o.PostDrainDelay)
	override(&p.StabilityPeriod, o.StabilityPeriod)
	override(&p.BastionInterval, o.BastionInterval)
	override(&p.ControlPlaneInterval, o.ControlPlaneInterval)
	override(&p.NodeInterval, o.NodeInterval)
	override(&p.MaxFailures, o.MaxFailures)
	override(&p.OnFailure, o.OnFailure)
	override(&p.FailOnDrainError, o.FailOnDrainError)
	override(&p.FailOnValidateError, o.FailOnValidateError)
	override(&p.StartDeadline, o.StartDeadline)
	override(&p.SpareWorkers, o.SpareWorkers)
	return p
}

func override[T any](setting, value *T) {
	if value != nil {
		*setting = *value
	}
}
