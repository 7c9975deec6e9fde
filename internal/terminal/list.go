package terminal

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

// List writes a row for each upgrade.
func List(w io.Writer, listings []upgrade.Listing, now time.Time) {
	if len(listings) == 0 {
		Printf(w, "no upgrades on record")
		return
	}
	rows := newSheet("", "Cluster", "To", "State", "Done", "Started", "Took", "By", "ID")
	for _, l := range listings {
		to, done := "-", "-"
		if l.As != "" {
			to = l.As
		} else if !l.Version.IsZero() {
			to = l.Version.String()
		}
		if l.Total > 0 {
			done = fmt.Sprintf("%d/%d", l.Done, l.Total)
		}
		took := elapsed(l.StartedAt, cmp.Or(l.EndedAt, now))
		rows.add(l.Cluster, to, string(l.State), done, l.StartedAt.Local().Format("2006-01-02 15:04"), took.String(), l.Origin.By, l.UpgradeID)
	}
	rows.text(w)
}
