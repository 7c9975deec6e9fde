package worker

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/test/golden"
)

func TestHelp(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", "/state")
	var stdout, stderr strings.Builder
	require.Zero(t, Run(t.Context(), []string{"--help"}, &stdout, &stderr), stderr.String())
	golden.Equal(t, "help", stdout.String())
}

func TestEveryExampleGetsAsFarAsItsConfig(t *testing.T) {
	t.Chdir(t.TempDir())
	examples := newCommand().Example
	require.NotEmpty(t, examples)
	for example := range strings.Lines(examples) {
		_, args, found := strings.Cut(example, "refit-worker ")
		require.True(t, found, example)
		var output strings.Builder
		assert.Equal(t, 2, Run(t.Context(), strings.Fields(args), &output, &output))
		assert.Contains(t, output.String(), "refit.yaml: no such file", example)
	}
}
