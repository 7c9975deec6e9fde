package secret

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

// UnmarshalYAML quotes nothing of what it refuses, which may be the secret itself. The decoder's own errors would.
func (s *Source) UnmarshalYAML(node *yaml.Node) error {
	var keys map[string]string
	err := node.Decode(&keys)
	if *s = (Source{Env: keys["env"], File: keys["file"]}); err != nil || len(keys) != 1 || s.IsZero() {
		return &yaml.TypeError{Errors: []string{
			fmt.Sprintf("line %d: this value is a secret, so it is not written in the config: give either {env: NAME} or {file: PATH}", node.Line),
		}}
	}
	return nil
}
