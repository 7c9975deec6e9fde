package adopt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/refit-project/refit/internal/upgrade"
)

// folder is a store on the worker's disk.
type folder string

func (f folder) locate(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) read(_ context.Context, name string) ([]byte, error) {
	data, err := os.ReadFile(f.locate(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the store: %w", err)
	}
	return data, diskFailure("reading the store", err)
}

func (f folder) list(_ context.Context, name string) ([]string, error) {
	entries, err := os.ReadDir(f.locate(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, diskFailure("reading the store", err)
}

// create links a finished file into place, since a link, unlike a rename, never replaces one.
func (f folder) create(_ context.Context, name string, data []byte) error {
	target := f.locate(name)
	dir := filepath.Dir(target)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return diskFailure("writing "+target, err)
	}
	draft, err := os.CreateTemp(dir, ".draft-")
	if err != nil {
		return diskFailure("writing "+target, err)
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Link(draft.Name(), target)
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("writing %s: %w", target, fs.ErrExist)
	}
	if err == nil { // the record must outlive a power cut, as the next step destroys what it describes
		err = errors.Join(syncFolder(dir), syncFolder(filepath.Dir(dir)))
	}
	return diskFailure("writing "+target, err)
}

func syncFolder(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// diskFailure is final, as a disk's errors do not pass by themselves. Nil stays nil.
func diskFailure(doing string, err error) error {
	if err == nil {
		return nil
	}
	return upgrade.Failf(upgrade.UpdateFailed, "%s: %v", doing, err)
}
