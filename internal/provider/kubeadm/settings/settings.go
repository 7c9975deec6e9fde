// Package settings compares two versions of a static pod, or of a kubelet's config, by what they mean.
package settings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Settings are a file's flags, mounts and fields, each under the words that name it to a person.
type Settings map[string]value

type value struct {
	text string
	// private means that it is never shown, whatever it looks like.
	private bool
}

// shown is how many differences are spelt out.
const shown = 12

// LostIn describes the settings that next lacks, or has another value for.
func (s Settings) LostIn(next Settings) (lost []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		switch after, kept := next[name]; {
		case !kept:
			lost = append(lost, s.describe(name))
		case !same(after.text, s[name].text):
			lost = append(lost, fmt.Sprintf("%s (it would be %s)", s.describe(name), after.show(name)))
		}
	}
	return firstOf(lost)
}

// FlagsGainedIn describes the flags that only next has.
func (s Settings) FlagsGainedIn(next Settings) (gained []string) {
	for _, name := range slices.Sorted(maps.Keys(next)) {
		if _, present := s[name]; !present && isFlag(name) {
			gained = append(gained, next.describe(name))
		}
	}
	return firstOf(gained)
}

// same takes 2m for 120s.
func same(a, b string) bool {
	first, errFirst := time.ParseDuration(a)
	second, errSecond := time.ParseDuration(b)
	return a == b || errFirst == nil && errSecond == nil && first == second
}

func firstOf(differences []string) []string {
	if len(differences) <= shown {
		return differences
	}
	return append(differences[:shown], fmt.Sprintf("and %d more", len(differences)-shown))
}

func isFlag(name string) bool { return strings.HasPrefix(name, "--") }

func (s Settings) describe(name string) string {
	if isFlag(name) {
		return name + "=" + s[name].show(name)
	}
	return name + ": " + s[name].show(name)
}

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|credential|key|header`)
	// A value is shown only if it is made of things that no secret looks like: amounts, IP addresses, paths, and words.
	amount   = `-?\d{1,10}(\.\d+)?(%|[a-zA-Z]{1,2})?|(\d+[hms]){2,3}|(\d{1,3}\.){3}\d{1,3}(/\d+)?`
	filePath = `(/[a-z0-9._-]{1,24})+/?( \(read-only\))?`
	word     = `([A-Z]+[a-z]+)+[A-Z]*(=(true|false))?|RBAC|true|false`
	harmless = regexp.MustCompile(fmt.Sprintf(`^(?:%[1]s|%[2]s|%[3]s)(?:,(?:%[1]s|%[2]s|%[3]s))*$`, amount, filePath, word))
	onlyPath = regexp.MustCompile(`^` + filePath + `$`)
)

// show keeps secrets out of a plan, which goes into Temporal's history and people's tickets.
func (v value) show(name string) string {
	if v.private || !harmless.MatchString(v.text) || secretName.MatchString(name) && !onlyPath.MatchString(v.text) {
		return "<hidden>"
	}
	return v.text
}
