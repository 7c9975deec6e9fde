package secret

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/refit-project/refit/internal/upgrade"
)

// shortestSecret keeps a value such as "true" from being cut out of every line.
const shortestSecret = 6

var (
	temporalCredential = regexp.MustCompile(`^TEMPORAL_(API_KEY|TLS_CLIENT_KEY_DATA|CODEC_AUTH|GRPC_META_.*)$`)
	soundsSecret       = regexp.MustCompile(`(?i)(TOKEN|SECRET|PASSWORD|PASSWD|_KEY)$`)
)

// Keeper keeps the worker's own secrets from the programs that it runs, and out of what they print. The zero value knows Temporal's.
type Keeper struct {
	// Sources are those that the config names, and Dir is its folder.
	Sources []Source
	Dir     string
}

// Withhold drops the worker's own secrets from an environment, but for the variables that are passed on.
func (k Keeper) Withhold(environment, passed []string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return k.owns(name) && !slices.Contains(passed, name)
	})
}

func (k Keeper) owns(variable string) bool {
	return temporalCredential.MatchString(variable) || slices.Contains(k.Sources, Source{Env: variable})
}

// Masker reads the secrets as they are now. It also masks the values of variables whose names say that they are secrets.
func (k Keeper) Masker() func(string) string {
	var values []string
	for _, source := range k.Sources {
		if value, err := source.Read(k.Dir); err == nil { // one that cannot be read cannot be printed
			values = append(values, value)
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); k.owns(name) || soundsSecret.MatchString(name) {
			values = append(values, strings.Split(strings.TrimSpace(value), "\n")...) // output is masked by the line
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) }) // one may be part of another
	var pairs []string
	for _, value := range values {
		if len(value) >= shortestSecret {
			pairs = append(pairs, value, upgrade.Masked)
		}
	}
	known := strings.NewReplacer(pairs...)
	return func(text string) string { return upgrade.MaskTokens(known.Replace(text)) }
}
