// Package golden compares output with files that are kept beside the tests. Their flag -update rewrites the files.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Equal compares text with testdata/NAME.golden.
func Equal(t *testing.T, name, got string) {
	t.Helper()
	EqualFile(t, filepath.Join("testdata", name+".golden"), got)
}

// EqualFile compares text with any file.
func EqualFile(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), got, "if %s should change, run this test with -update", path)
}
