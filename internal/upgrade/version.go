// Package upgrade is refit's vocabulary: what is asked for, what is planned and what happened.
// It does no I/O and imports no other package of refit.
package upgrade

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Version is a Kubernetes version, such as v1.34.3 or v1.34.3+k3s1.
type Version struct {
	Major, Minor, Patch int
	// Suffix is the vendor's part, with its leading "-" or "+".
	Suffix string
	// AnyPatch is set in a target such as v1.34, for a platform that picks the patch itself.
	AnyPatch bool
}

var minorPattern = regexp.MustCompile(`^v?\d{1,4}\.\d{1,4}$`)

var versionPattern = regexp.MustCompile(`^v?(\d{1,4})\.(\d{1,4})\.(\d{1,4})([-+][0-9A-Za-z.+-]{1,100})?$`)

// ParseVersion reads a version, with or without its "v".
func ParseVersion(text string) (Version, error) {
	parts := versionPattern.FindStringSubmatch(text)
	if parts == nil {
		return Version{}, fmt.Errorf("%q is not a version: write all three numbers, as in 1.34.3 or v1.34.3+k3s1", text)
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(digits) // the pattern admits only short runs of digits
		return n
	}
	return Version{Major: number(parts[1]), Minor: number(parts[2]), Patch: number(parts[3]), Suffix: parts[4]}, nil
}

// ParseTarget is ParseVersion that also reads a version with no patch number.
func ParseTarget(text string) (Version, error) {
	if !minorPattern.MatchString(text) {
		return ParseVersion(text)
	}
	v, err := ParseVersion(text + ".0")
	return v.WithAnyPatch(), err
}

// WithAnyPatch keeps only the major and minor numbers.
func (v Version) WithAnyPatch() Version {
	return Version{Major: v.Major, Minor: v.Minor, AnyPatch: true}
}

func (v Version) String() string {
	switch {
	case v.IsZero():
		return "unknown"
	case v.AnyPatch:
		return fmt.Sprintf("v%d.%d", v.Major, v.Minor)
	}
	return fmt.Sprintf("v%d.%d.%d%s", v.Major, v.Minor, v.Patch, v.Suffix)
}

// IsZero reports whether the version is unknown.
func (v Version) IsZero() bool { return v == Version{} }

// Compare orders versions by their numbers. Unlike semver, it does not rank v1.34.3-eks-1 below v1.34.3.
func (v Version) Compare(other Version) int {
	if v.AnyPatch || other.AnyPatch {
		return v.CompareMinor(other)
	}
	return cmp.Or(v.CompareMinor(other), cmp.Compare(v.Patch, other.Patch))
}

// CompareMinor orders versions by their major and minor numbers, which is all that skew depends on.
func (v Version) CompareMinor(other Version) int {
	return cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor))
}

// Satisfies reports whether v is the target. The suffix counts only when the target gives one, and with no
// target any version will do.
func (v Version) Satisfies(target Version) bool {
	return target.IsZero() || v.Compare(target) == 0 && (target.Suffix == "" || v.Suffix == target.Suffix)
}

// MarshalText implements encoding.TextMarshaler.
func (v Version) MarshalText() ([]byte, error) {
	if v.IsZero() {
		return nil, nil
	}
	return []byte(v.String()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *Version) UnmarshalText(text []byte) (err error) {
	*v = Version{}
	if len(text) > 0 {
		*v, err = ParseTarget(string(text))
	}
	return err
}

// MajorMinor is as in "1.34".
func (v Version) MajorMinor() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// Fill replaces {{minor}} and {{version}}, as in 1.34 and 1.34.3.
func (v Version) Fill(text string) string {
	return strings.NewReplacer("{{minor}}", v.MajorMinor(), "{{version}}", fmt.Sprintf("%s.%d", v.MajorMinor(), v.Patch)).Replace(text)
}
