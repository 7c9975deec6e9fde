// Package configpath reads the paths that are written in the worker's config.
package configpath

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Resolve expands a leading "~/", and starts a relative path in dir, the config's folder. An empty path stays empty.
func Resolve(dir, path string) (string, error) {
	if inHome, found := strings.CutPrefix(path, "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("expanding %s: %w", path, err)
		}
		return filepath.Join(home, inHome), nil
	}
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(dir, path), nil
}
