package tags

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/refit-project/refit/internal/provider/aws"
	"github.com/refit-project/refit/internal/upgrade"
)

const (
	keyLimit   = 127
	valueLimit = 256
	characters = "letters, digits, spaces and _.:/=+-@"
)

var (
	// EC2 takes any character, but load balancers take only these, and every kind gets the same tags.
	allowed     = regexp.MustCompile(`^[\p{L}\p{N} _.:/=+\-@]*$`)
	placeholder = regexp.MustCompile(`\{\{.*?\}\}`)
)

// expand fills in the placeholders and checks the outcome. With no version, it leaves out the tags that need one.
func expand(templates map[string]string, version upgrade.Version) (map[string]string, error) {
	if len(templates) > tagLimit {
		return nil, fmt.Errorf("there are %d tags, and AWS allows %d on a resource", len(templates), tagLimit)
	}
	fill := strings.NewReplacer("{{version}}", version.String(), "{{minor}}", version.MajorMinor())
	tags := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		value := fill.Replace(templates[key])
		if version.IsZero() && value != templates[key] {
			continue
		}
		if err := validate(key, value); err != nil {
			return nil, fmt.Errorf("tag %q: %w", key, err)
		}
		tags[key] = value
	}
	return tags, nil
}

func validate(key, value string) error {
	switch {
	case key == "":
		return errors.New("the key is empty")
	case key == aws.TagLegacyCluster || strings.HasPrefix(key, aws.TagClusterPrefix):
		return errors.New("it says which cluster owns a resource, which only `refit adopt` changes")
	case strings.HasPrefix(key, "refit.dev/"):
		return errors.New("keys that start with refit.dev/ are refit's own")
	case placeholder.MatchString(key):
		return errors.New("only a value may hold a placeholder")
	case placeholder.MatchString(value):
		return fmt.Errorf("%s is not a placeholder; those are {{version}} and {{minor}}", placeholder.FindString(value))
	}
	if err := validateText("key", key, keyLimit); err != nil {
		return err
	}
	return validateText("value", value, valueLimit)
}

func validateText(part, text string, limit int) error {
	switch {
	case strings.HasPrefix(strings.ToLower(text), "aws:"):
		return fmt.Errorf("the %s starts with aws:, which AWS keeps for itself", part)
	case utf8.RuneCountInString(text) > limit:
		return fmt.Errorf("the %s is longer than the %d characters that AWS allows", part, limit)
	case !allowed.MatchString(text):
		return fmt.Errorf("the %s may hold only %s", part, characters)
	case strings.TrimSpace(text) != text:
		return fmt.Errorf("the %s starts or ends with a space", part)
	}
	return nil
}
