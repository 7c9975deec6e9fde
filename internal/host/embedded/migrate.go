package embedded

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"path"

	temporalschema "go.temporal.io/server/schema"
	schema "go.temporal.io/server/schema/sqlite"
	"golang.org/x/mod/semver"
	_ "modernc.org/sqlite" // the driver that Temporal uses too
)

// Temporal neither records nor migrates the version of a SQLite schema, though it ships the steps. So refit keeps the
// versions in a table of its own.

// store is one of the schemas in the database, and the version that this Temporal needs.
type store struct{ name, version string }

var stores = []store{{"temporal", schema.Version}, {"visibility", schema.VisibilityVersion}}

// recordVersions marks a new database as being on the present schemas.
func recordVersions(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, "CREATE TABLE refit_schemas (store TEXT PRIMARY KEY, version TEXT NOT NULL)"); err != nil {
		return err
	}
	for _, s := range stores {
		if _, err := tx.ExecContext(ctx, "INSERT INTO refit_schemas VALUES (?, ?)", s.name, s.version); err != nil {
			return err
		}
	}
	return nil
}

// migrate brings each schema up to its present version.
func migrate(ctx context.Context, tx *sql.Tx) error {
	for _, s := range stores {
		var found string
		if err := tx.QueryRowContext(ctx, "SELECT version FROM refit_schemas WHERE store = ?", s.name).Scan(&found); err != nil {
			return fmt.Errorf("reading the version of its schema: %w", err)
		}
		switch semver.Compare("v"+found, "v"+s.version) {
		case 1:
			return fmt.Errorf("a later refit has migrated it: its %s schema is %s, and this one knows only %s", s.name, found, s.version)
		case -1:
			if err := s.migrateFrom(ctx, tx, found); err != nil {
				return fmt.Errorf("migrating its %s schema from %s to %s: %w", s.name, found, s.version, err)
			}
		}
	}
	return nil
}

func (s store) migrateFrom(ctx context.Context, tx *sql.Tx, found string) error {
	folder := path.Join("sqlite/v3", s.name, "versioned")
	entries, err := fs.ReadDir(temporalschema.Assets(), folder)
	if err != nil {
		return err
	}
	var steps []string
	for _, entry := range entries {
		if semver.Compare(entry.Name(), "v"+found) > 0 {
			steps = append(steps, entry.Name())
		}
	}
	semver.Sort(steps)
	if len(steps) == 0 || steps[len(steps)-1] != "v"+s.version {
		return fmt.Errorf("the steps that Temporal has, %v, do not lead there", steps)
	}
	for _, step := range steps {
		if err := applyStep(ctx, tx, path.Join(folder, step)); err != nil {
			return fmt.Errorf("step %s: %w", step, err)
		}
	}
	_, err = tx.ExecContext(ctx, "UPDATE refit_schemas SET version = ? WHERE store = ?", s.version, s.name)
	return err
}

func applyStep(ctx context.Context, tx *sql.Tx, folder string) error {
	var manifest struct{ SchemaUpdateCqlFiles []string }
	text, err := fs.ReadFile(temporalschema.Assets(), path.Join(folder, "manifest.json"))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &manifest); err != nil {
		return err
	}
	for _, name := range manifest.SchemaUpdateCqlFiles {
		statements, err := fs.ReadFile(temporalschema.Assets(), path.Join(folder, name))
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, string(statements)); err != nil {
			return err
		}
	}
	return nil
}

// transact changes a database whole or not at all, even in a crash.
func transact(ctx context.Context, file string, change func(context.Context, *sql.Tx) error) error {
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: file, RawQuery: "mode=rw&_pragma=busy_timeout(10000)"}).String())
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it does nothing after a commit
	if err := change(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}
