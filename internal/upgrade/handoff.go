package upgrade

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// Handoff is whether a Deployment's new pod starts before its last ready one goes. It is written auto, true or false.
type Handoff string

// The values of Handoff.
const (
	HandoffOff Handoff = ""
	// HandoffAuto evicts the pod after all if the new one is refused, or finds no room.
	HandoffAuto Handoff = "auto"
	// HandoffRequired keeps waiting instead.
	HandoffRequired Handoff = "true"
)

func handoffOf(on bool) Handoff {
	if on {
		return HandoffRequired
	}
	return HandoffOff
}

// MarshalJSON implements json.Marshaler.
func (h Handoff) MarshalJSON() ([]byte, error) {
	if h == HandoffAuto {
		return json.Marshal(string(h))
	}
	return json.Marshal(h == HandoffRequired)
}

// UnmarshalJSON implements json.Unmarshaler.
func (h *Handoff) UnmarshalJSON(text []byte) error { return yaml.Unmarshal(text, h) }

// UnmarshalYAML implements yaml.Unmarshaler.
func (h *Handoff) UnmarshalYAML(node *yaml.Node) error {
	var on bool
	switch {
	case node.Value == string(HandoffAuto):
		*h = HandoffAuto
	case node.Decode(&on) == nil:
		*h = handoffOf(on)
	default:
		return &yaml.TypeError{Errors: []string{fmt.Sprintf("line %d: expected auto, true or false", node.Line)}}
	}
	return nil
}
