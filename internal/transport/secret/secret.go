// Package secret reads the values that the worker's config only points to.
package secret

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/refit-project/refit/internal/transport/configpath"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Source says where a secret is: {env: NAME} or {file: PATH}.
type Source struct {
	Env  string `yaml:"env"`
	File string `yaml:"file"`
}

// IsZero reports whether none was given.
func (s Source) IsZero() bool { return s == Source{} }

// Read reads the secret afresh, so that a rotated one takes effect. Dir is the config's folder.
func (s Source) Read(dir string) (string, error) {
	value, where := os.Getenv(s.Env), "the environment variable "+s.Env
	switch {
	case (s.Env == "") == (s.File == ""):
		return "", errors.New("give either {env: NAME} or {file: PATH}")
	case strings.Contains(s.File, "://") || s.Env != "" && !variableName.MatchString(s.Env): // it may be the secret itself
		return "", errors.New("env takes the name of an environment variable, and file a path, not the value itself")
	case s.File != "":
		var err error
		if value, err = readFile(dir, s.File); err != nil {
			return "", err
		}
		where = "the file " + s.File
	}
	switch value = strings.TrimSpace(value); {
	case value == "":
		return "", fmt.Errorf("%s is empty or not set", where)
	case strings.ContainsAny(value, "\r\n\x00"):
		return "", fmt.Errorf("%s is not one line of text", where)
	}
	return value, nil
}

func readFile(dir, path string) (string, error) {
	path, err := configpath.Resolve(dir, path)
	if err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	return string(content), err
}
