package upgrade

import (
	"regexp"
	"strings"
)

// Masked stands in for a secret.
const Masked = "[redacted]"

// OutputMark comes between an error's own words and the last lines of a command's output.
const OutputMark = "; its output ends:\n"

// tokenShapes keep their groups, which say what was there, and lose the rest.
var tokenShapes = []*regexp.Regexp{
	regexp.MustCompile(`(://)[^/\s:@]+:[^/\s@]+(@)`),
	regexp.MustCompile(`(?i)(\b(?:bearer|authorization: basic)\s+)[\w.~+/=-]{16,}`),
	regexp.MustCompile(`(?i)((?:token|password|passwd|secret|(?:api|access|certificate|private)[_-]?key|key-data)["']?\s*=\s*["']?)[^\s"']{4,}`),
	// After a colon, "token: not found" is a sentence.
	regexp.MustCompile(`(?i)((?:token|password|passwd|secret|(?:api|access|certificate|private)[_-]?key|key-data)["']?:\s*["']?)[\w.+/=-]{20,}`),
	regexp.MustCompile(`(?i)(--(?:[\w-]+-)?(?:token|password|certificate-key)\s+["']?)[^\s"'-][^\s"']{3,}`),
	regexp.MustCompile(`(hooks\.slack\.com/)\S+`),
	regexp.MustCompile(`()\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`),     // JWT
	regexp.MustCompile(`(^|[\s="':])[a-z0-9]{6}\.[a-z0-9]{16}\b`), // a bootstrap token
	regexp.MustCompile(`()\bK10[0-9a-f]{64}::\S+`),                // k3s and RKE2
	regexp.MustCompile(`()\b(?:AKIA|ASIA)[0-9A-Z]{16}\b`),
	regexp.MustCompile(`()\b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|hv[sb]\.|sha256~)[\w.-]{16,}`),
	regexp.MustCompile(`(?m)()^[A-Za-z0-9+/]{64,70}={0,2}\r?$`), // a line of a private key
}

// MaskTokens takes out of a text whatever has the shape of a credential.
func MaskTokens(text string) string {
	for _, shape := range tokenShapes {
		text = shape.ReplaceAllString(text, "${1}"+Masked+"${2}")
	}
	return text
}

// WithoutOutput is for where more people can read than the worker's operators: a mask cannot know every secret.
func WithoutOutput(text string) string {
	if own, _, quotes := strings.Cut(text, OutputMark); quotes {
		return own + " (its output is in the run's result)"
	}
	return text
}
