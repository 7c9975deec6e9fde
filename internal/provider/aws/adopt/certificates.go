package adopt

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// certificateFolder is where kops keeps an imported cluster's CA certificates. The keys, in pki/private, are never read.
const certificateFolder = "pki/issued/ca"

// certificates returns the old cluster's CA certificates by file name, without whatever else those files hold.
func (a *Adopter) certificates(ctx context.Context) (map[string][]byte, error) {
	folder := path.Join(a.cluster, certificateFolder)
	names, err := a.store.list(ctx, folder)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, name := range names {
		if extension := path.Ext(name); extension != ".crt" && extension != ".pem" {
			continue
		}
		data, err := a.store.read(ctx, path.Join(folder, name))
		if err != nil {
			return nil, err
		}
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				files[name] = append(files[name], pem.EncodeToMemory(block)...)
			}
		}
	}
	return files, nil
}

func (a *Adopter) copyCertificates(ctx context.Context, as string) error {
	files, err := a.certificates(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		target := path.Join(as, certificateFolder, name)
		existing, err := a.store.read(ctx, target)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			err = a.store.create(ctx, target, files[name]) // if that loses a race, the next attempt compares
		case err == nil && !bytes.Equal(existing, files[name]):
			err = upgrade.Failf(upgrade.UpdateFailed, "%s exists and differs from the old cluster's certificate; it is never overwritten", a.store.locate(target))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Adopter) noCertificates() upgrade.Finding {
	return CheckCertificates.Warn(
		"there is no CA certificate in "+a.store.locate(path.Join(a.cluster, certificateFolder))+", so the new cluster will not trust the old one's credentials",
		"put the old cluster's ca.crt there first, or issue new credentials afterwards")
}
