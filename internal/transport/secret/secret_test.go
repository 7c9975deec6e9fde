package secret_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/transport/secret"
)

func TestAFileGivesTheSameSecretHoweverItWasSaved(t *testing.T) {
	dir := t.TempDir()
	for _, content := range []string{"abc", "abc\n", "abc\r\n", "\ufeffabc \r\n", "\xff\xfea\x00b\x00c\x00"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "token"), []byte(content), 0o600))
		value, err := secret.Source{File: "token"}.Read(dir)
		require.NoError(t, err)
		assert.Equal(t, "abc", value)
	}
}

func TestAnErrorNamesTheCauseAndNeverTheSecret(t *testing.T) {
	t.Setenv("TWO_LINES", "hunter2\nhunter2")
	for source, want := range map[secret.Source]string{
		{}:                                  "either",
		{Env: "A", File: "b"}:               "either",
		{Env: "REFIT_TEST_UNSET"}:           "REFIT_TEST_UNSET is empty or not set",
		{Env: "TWO_LINES"}:                  "not one line",
		{Env: "https://chat/hunter2"}:       "not the value itself",
		{File: "https://chat.test/hunter2"}: "not the value itself",
		{File: "absent"}:                    "no such file",
	} {
		_, err := source.Read(t.TempDir())
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
