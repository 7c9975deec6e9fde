package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/resolver"
	schema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
)

// retention is how long the history of a closed workflow is kept.
const retention = 90 * 24 * time.Hour

// lockDataDir creates dir if need be and keeps other servers out of it.
// The kernel drops the lock when the process dies, so none is ever stale.
func lockDataDir(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the data directory (--data-dir): %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the data directory (--data-dir): %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("another worker is using %s: stop it, or choose another directory with --data-dir", dir)
	}
	return func() { _ = lock.Unlock() }, nil
}

// openDatabase makes sure that dir holds a database on the present schema, with the namespace in it.
func openDatabase(ctx context.Context, dir, namespace string) (*config.SQL, error) {
	path, err := filepath.Abs(filepath.Join(dir, "temporal.db"))
	if err != nil {
		return nil, err
	}
	if _, err = os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		err = createDatabase(ctx, path)
	}
	if err == nil {
		err = transact(ctx, path, migrate)
	}
	if err != nil {
		return nil, err
	}

	database := &config.SQL{
		PluginName: sqlite.PluginName,
		// Temporal puts the name into a URI as it is.
		DatabaseName: (&url.URL{Path: path}).EscapedPath(),
		ConnectAttributes: map[string]string{
			"mode":         "rw",
			"journal_mode": "wal",
			"synchronous":  "full",  // with less, a power cut can undo a commit
			"busy_timeout": "10000", // a backup may hold the file for a moment
		},
	}
	ns, err := schema.NewNamespaceConfig(clusterName, namespace, false, nil)
	if err != nil {
		return nil, fmt.Errorf("describing namespace %q: %w", namespace, err)
	}
	ns.Detail.Config.Retention = durationpb.New(retention)
	if err := schema.CreateNamespaces(database, ns); err != nil {
		return nil, err
	}
	return database, nil
}

// createDatabase builds the schema under another name and then renames it, so
// that a crash leaves either a whole database or none.
func createDatabase(ctx context.Context, path string) error {
	draft := path + ".new"
	// SQLite would replay the log of a deleted database into the new one.
	for _, stale := range []string{draft, draft + "-journal", path + "-wal", path + "-shm"} {
		if err := os.Remove(stale); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// The mode matters in a directory that existed before. SQLite gives its log the same one.
	file, err := os.OpenFile(draft, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(writeSchema(draft), transact(ctx, draft, recordVersions), file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing the schema: %w", err)
	}
	return os.Rename(draft, path)
}

// writeSchema copies the schema from a database in memory, which Temporal sets
// up on opening. Opening path itself would not do: Temporal never closes a SQLite file.
func writeSchema(path string) error {
	template, err := sql.NewSQLAdminDB(sqlplugin.DbKindUnknown, &config.SQL{
		PluginName:        sqlite.PluginName,
		DatabaseName:      "template",
		ConnectAttributes: map[string]string{"mode": "memory"},
	}, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return err
	}
	return errors.Join(template.Exec("VACUUM INTO ?", path), template.Close())
}
