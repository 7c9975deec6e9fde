package upgrade

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Request is the input of the workflows UpgradeCluster and PlanUpgrade.
type Request struct {
	// Cluster is a name from the worker's config. It may be empty when the worker has only one.
	Cluster string `json:"cluster"`
	// Version may be left out where a provider replaces machines: it then rolls those that differ from their group.
	Version Version `json:"version"`
	Filter  Filter  `json:"filter,omitzero"`
	// At is when to start. Zero, or a time that has passed, means now.
	At time.Time `json:"at,omitzero"`
	// Force also rolls nodes that are up to date.
	Force bool `json:"force,omitempty"`
	// CloudOnly replaces machines without the Kubernetes API, and so without draining them. The config must allow it.
	CloudOnly bool `json:"cloudOnly,omitempty"`
	// Interactive takes one node at a time, and waits for a resume after each.
	Interactive bool      `json:"interactive,omitempty"`
	SkipChecks  []Check   `json:"skipChecks,omitempty"`
	Policy      Overrides `json:"policy,omitzero"`
	Origin
}

// UnmarshalJSON refuses unknown keys and empty filters: a slip in a filter must not upgrade the whole cluster.
func (r *Request) UnmarshalJSON(data []byte) error {
	type plain Request
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*plain)(r)); err != nil {
		return err
	}
	if givenEmpty(r.Filter.Pools) || givenEmpty(r.Filter.Roles) || givenEmpty(r.Filter.Nodes) {
		return errors.New("a list in the filter is empty: leave it out to select every node")
	}
	return nil
}

func givenEmpty[T any](list []T) bool { return list != nil && len(list) == 0 }

// Validate names the first thing that is wrong with the request, whatever the cluster.
func (r Request) Validate() error {
	if len(r.Filter.Nodes) > MaxWindow {
		return fmt.Errorf("%d nodes are named, and the limit is %d: select them by pool", len(r.Filter.Nodes), MaxWindow)
	}
	for _, role := range r.Filter.Roles {
		if role != Bastion && role != ControlPlane && role != Worker {
			return fmt.Errorf("unknown role %q: the roles are %s, %s and %s", role, Bastion, ControlPlane, Worker)
		}
	}
	for _, check := range r.SkipChecks {
		if err := check.validateWaivable(); err != nil {
			return err
		}
	}
	run := Run{Filter: r.Filter, SkipChecks: r.SkipChecks, Policy: DefaultPolicy().With(r.Policy)}
	return cmp.Or(r.Origin.Validate(), run.Policy.Validate(), run.ValidateSize())
}
