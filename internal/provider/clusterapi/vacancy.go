package clusterapi

import (
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// open notes that the deployment is to get a Machine. For a surge, it raises replicas in the same write.
func (d *deployment) open(v *vacancy) {
	for _, m := range d.machines {
		if created := m.Metadata.CreationTimestamp.Time; created.After(v.After) {
			v.After, v.Newest = created, nil
		}
		v.Newest = append(v.Newest, m.name())
	}
	if v.Surge {
		v.Size = d.replicas - len(upgrade.Where(d.vacancies, func(v *vacancy) bool { return v.Surge }))
		d.replicas++
		d.sizer.set(int64(d.replicas), "replicas")
	}
	d.note(append(d.vacancies, v))
}

func (d *deployment) close(v *vacancy) {
	d.note(upgrade.Where(d.vacancies, func(other *vacancy) bool { return other != v }))
}

func (d *deployment) note(vacancies []*vacancy) {
	if d.vacancies = vacancies; len(vacancies) == 0 {
		d.ledger().drop(d.name())
	} else {
		d.ledger().put(d.name(), vacancies)
	}
}

// pair finds each vacancy's successor: the Machine that is marked so, or else the oldest new one that is free.
// If a successor is deleted, as by a MachineHealthCheck, the next Machine thus takes its place.
func (d *deployment) pair() {
	free := d.live()
	take := func(v *vacancy, match func(*machine) bool) {
		if i := slices.IndexFunc(free, func(m *machine) bool { return v.precedes(m) && match(m) }); i >= 0 && v.successor == nil {
			v.successor = free[i]
			free = slices.Delete(free, i, i+1)
		}
	}
	for _, v := range d.vacancies {
		// A surge outlasts a successor that has passed only if the old Machine went by itself. Another is then surplus.
		take(v, func(m *machine) bool {
			return m.Metadata.Annotations[markSpare] == v.ID || m.Metadata.Annotations[markReplaces] == v.ID && (!v.Surge || !m.has(markDone))
		})
	}
	// A replacement cannot do without its Machine, so it comes before a spare that is late.
	for _, v := range slices.Concat(upgrade.Where(d.vacancies, func(v *vacancy) bool { return !v.Spare }), d.spares()) {
		take(v, func(m *machine) bool { return !m.has(markReplaces) && !m.has(markSpare) })
	}
}

func (v *vacancy) precedes(m *machine) bool {
	return !m.Metadata.CreationTimestamp.Time.Before(v.After) && !slices.Contains(v.Newest, m.name())
}

// old is nil once the Machine has gone. A successor on the same hardware may have its id, but not its UID.
func (d *deployment) old(v *vacancy) *machine {
	return find(d.machines, func(m *machine) bool { return m.Metadata.UID == v.UID })
}

// replaces is the id of the Machine's predecessor, until it has passed its gates.
func (d *deployment) replaces(m *machine) string {
	if m.has(markDone) {
		return ""
	}
	if v := find(d.vacancies, func(v *vacancy) bool { return v.successor == m && !v.Spare }); v != nil {
		return v.ID
	}
	return m.Metadata.Annotations[markReplaces]
}
