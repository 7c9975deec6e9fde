package adopt

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/refit-project/refit/internal/provider/aws"
)

// store is a state store. Names are relative and use slashes. Nothing in it is ever replaced or removed.
type store interface {
	// read fails with fs.ErrNotExist if there is no such file.
	read(ctx context.Context, name string) ([]byte, error)
	// create writes a whole file or none, and fails with fs.ErrExist if there is one.
	create(ctx context.Context, name string, data []byte) error
	// list names the files directly in a folder, which need not exist.
	list(ctx context.Context, folder string) ([]string, error)
	// locate says where a name is, for people.
	locate(name string) string
}

var bucketPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

func openStore(location, dir string, clients *aws.Clients) (store, error) {
	if rest, ok := strings.CutPrefix(location, "s3://"); ok {
		name, prefix, _ := strings.Cut(rest, "/")
		if !bucketPattern.MatchString(name) {
			return nil, errors.New("the store names no valid bucket: write s3://bucket/prefix")
		}
		return bucket{clients: clients, name: name, prefix: strings.Trim(prefix, "/")}, nil
	}
	if scheme, _, ok := strings.Cut(location, "://"); ok {
		return nil, fmt.Errorf("the store cannot be at %s://: give a folder, or s3://bucket/prefix", scheme)
	}
	switch {
	case location == "":
		return nil, errors.New("the store is missing: give a folder, or s3://bucket/prefix")
	case strings.HasPrefix(location, "~"):
		return nil, errors.New("the store starts with ~, which is not expanded: give the whole path")
	case filepath.IsAbs(location):
		return folder(location), nil
	}
	return folder(filepath.Join(dir, location)), nil
}
