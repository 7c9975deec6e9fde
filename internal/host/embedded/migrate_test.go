package embedded_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	schema "go.temporal.io/server/schema/sqlite"

	"github.com/refit-project/refit/internal/host/embedded"
)

var keep = flag.Bool("keep", false, "add a database on the present schema to testdata")

// Each kept database has a workflow "echo" that has not begun, and its signal.
func keptPath(versions string) string { return filepath.Join("testdata", "schema-"+versions+".db.gz") }

var present = schema.Version + "-" + schema.VisibilityVersion

func open(t *testing.T, dir string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(dir, "temporal.db")+"?_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// unpack returns a data directory with a kept database, after the statements.
func unpack(t *testing.T, path string, statements ...string) (dir string) {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err, "after a change of schema, keep a database with: go test ./internal/host/embedded -run Kept -keep")
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	require.NoError(t, err)
	content, err := io.ReadAll(unzipped)
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "temporal.db"), content, 0o600))
	for _, statement := range statements {
		_, err := open(t, dir).ExecContext(t.Context(), statement)
		require.NoError(t, err)
	}
	return dir
}

// layout names every index, trigger and column, and the recorded versions.
func layout(t *testing.T, dir string) (text string) {
	t.Helper()
	require.NoError(t, open(t, dir).QueryRowContext(t.Context(), `SELECT group_concat(line, char(10) ORDER BY line) FROM (
		SELECT m.type || ' ' || m.name || ' ' || ifnull(c.name, '') AS line FROM sqlite_master m LEFT JOIN pragma_table_xinfo(m.name) c
		UNION SELECT store || ' ' || version FROM refit_schemas)`).Scan(&text))
	return text
}

func TestEveryKeptDatabaseOpensAndItsWorkflowFinishes(t *testing.T) {
	fresh := t.TempDir()
	server := start(t, embedded.Options{DataDir: fresh})
	if *keep {
		keepDatabase(t, server, fresh)
	}
	server.Stop()

	kept, err := filepath.Glob(keptPath("*"))
	require.NoError(t, err)
	dirs := map[string]string{
		// What Temporal's last two steps added is taken out again, so that there is a migration to test.
		"0.9": unpack(t, keptPath("0.11-0.1"), "DROP TABLE tasks_v2; DROP TABLE task_queues_v2; DROP TABLE current_chasm_executions",
			"UPDATE refit_schemas SET version = '0.9' WHERE store = 'temporal'"),
	}
	for _, path := range append(kept, keptPath(present)) {
		dirs[filepath.Base(path)] = unpack(t, path)
	}
	for name, dir := range dirs {
		t.Run(name, func(t *testing.T) {
			c := dial(t, start(t, embedded.Options{DataDir: dir}).Address())
			require.Equal(t, layout(t, fresh), layout(t, dir))
			work(t, c)
			assert.Equal(t, "kept", result[string](t, c.GetWorkflow(t.Context(), "echo", "")))
		})
	}
}

func TestADatabaseThatCannotBeMigratedIsRefusedAndLeftAsItWas(t *testing.T) {
	for statements, says := range map[string]string{
		"UPDATE refit_schemas SET version = '0.100'": "a later refit has migrated it",
		// The first step passes, and the second finds its table there.
		"DROP TABLE tasks_v2; DROP TABLE task_queues_v2; UPDATE refit_schemas SET version = '0.9' WHERE store = 'temporal'": "step v0.11",
	} {
		dir := unpack(t, keptPath("0.11-0.1"), statements)
		before := layout(t, dir)
		_, err := embedded.Start(t.Context(), embedded.Options{DataDir: dir})
		require.ErrorContains(t, err, says)
		assert.Equal(t, before, layout(t, dir))
	}
}

func keepDatabase(t *testing.T, server *embedded.Server, dir string) {
	t.Helper()
	c, err := client.Dial(client.Options{HostPort: server.Address(), Identity: "refit"})
	require.NoError(t, err)
	defer c.Close()
	execute(t, c, "echo", echo)
	require.NoError(t, c.SignalWorkflow(t.Context(), "echo", "", "say", "kept"))
	server.Stop()

	copied := filepath.Join(t.TempDir(), "copy.db")
	_, err = open(t, dir).ExecContext(t.Context(), "VACUUM INTO ?", copied)
	require.NoError(t, err)
	content, err := os.ReadFile(copied)
	require.NoError(t, err)
	host, err := os.Hostname()
	require.NoError(t, err)
	for _, private := range []string{dir, "@" + host + "@"} { // at the same length, so that no record moves
		content = bytes.ReplaceAll(content, []byte(private), bytes.Repeat([]byte("x"), len(private)))
	}
	file, err := os.OpenFile(keptPath(present), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o644)
	require.NoError(t, err)
	defer file.Close()
	zipper := gzip.NewWriter(file)
	_, err = zipper.Write(content)
	require.NoError(t, err)
	require.NoError(t, zipper.Close())
}
