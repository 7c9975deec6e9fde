package adopt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/refit-project/refit/internal/provider/aws/tags"
	"github.com/refit-project/refit/internal/upgrade"
)

// format is the version of the record's layout.
const format = 1

// Record is the new cluster's record: what the old one had before anything changed.
type Record struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	From   string `json:"from"`
	Region string `json:"region"`
	// Version is left out if it was unknown.
	Version     upgrade.Version `json:"version,omitzero"`
	Groups      []Group         `json:"groups,omitempty"`
	Masters     []Master        `json:"masters"`
	EtcdVolumes []EtcdVolume    `json:"etcdVolumes,omitempty"`
	Resources   []Resource      `json:"resources"`
}

// Group is an Auto Scaling group and its former sizes.
type Group struct {
	Name    string `json:"name"`
	Min     int32  `json:"min"`
	Max     int32  `json:"max"`
	Desired int32  `json:"desired"`
}

// Master is a control-plane instance.
type Master struct {
	ID string `json:"id"`
	// Group is the group that it was a member of, if any.
	Group string `json:"group,omitempty"`
	// Volumes leaves out the root volume.
	Volumes []string `json:"volumes,omitempty"`
}

// EtcdVolume is a volume with etcd's data, and the name that it gets.
type EtcdVolume struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Resource is a resource that moves, and the cluster tags that it gets.
type Resource struct {
	tags.Ref
	Tags map[string]string `json:"tags"`
}

func recordPath(as string) string { return path.Join(as, "adoption.json") }

func (r *Record) ids(kind tags.Kind) []string {
	var ids []string
	for _, resource := range r.Resources {
		if resource.Kind == kind {
			ids = append(ids, resource.ID)
		}
	}
	return ids
}

func (r *Record) hasMaster(id string) bool {
	return slices.ContainsFunc(r.Masters, func(m Master) bool { return m.ID == id })
}

func (r *Record) masterIDs() []string {
	var ids []string
	for _, master := range r.Masters {
		ids = append(ids, master.ID)
	}
	return ids
}

func (r *Record) masterVolumes() []string {
	var ids []string
	for _, master := range r.Masters {
		ids = append(ids, master.Volumes...)
	}
	return ids
}

// load returns the record for the new name, or nil if there is none.
func (a *Adopter) load(ctx context.Context, as string) (*Record, error) {
	if err := a.validateName(as); err != nil {
		return nil, err
	}
	data, err := a.store.read(ctx, recordPath(as))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var record Record
	// The decoder's error is left out, as it quotes a file that may hold anything.
	readable := json.Unmarshal(data, &record) == nil
	switch place := a.store.locate(recordPath(as)); {
	case record.Format > format:
		return nil, upgrade.Failf(upgrade.UpdateFailed, "the record %s has format %d, and this refit knows only %d", place, record.Format, format)
	case !readable || record.Format != format || record.Name != as || len(record.Masters) == 0:
		return nil, upgrade.Failf(upgrade.UpdateFailed, "%s is not the record of an adoption as %s, and is never overwritten", place, as)
	case record.From != a.cluster || record.Region != a.region():
		return nil, upgrade.Failf(upgrade.BadRequest, "the name %s is taken: the record %s came from the cluster %s in %s", as, place, record.From, record.Region)
	}
	return &record, nil
}

// writeRecord looks again, as the cluster may have changed since the plan.
func (a *Adopter) writeRecord(ctx context.Context, as string, version upgrade.Version) error {
	record, findings, err := a.survey(ctx, as, version)
	if err != nil {
		return err
	}
	if err := refusal(findings); err != nil {
		return err
	}
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return fmt.Errorf("encoding the record: %w", err)
	}
	err = a.store.create(ctx, recordPath(as), append(data, '\n'))
	if errors.Is(err, fs.ErrExist) { // another attempt was first, and its record stands if it is this cluster's
		_, err = a.load(ctx, as)
	}
	return err
}

func (a *Adopter) region() string { return a.clients.EC2.Options().Region }
