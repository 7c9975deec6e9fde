//go:build integration

package unattended_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
)

func TestAScheduledRunOutlivesItsWorkerAndHeedsTheCalendar(t *testing.T) {
	r := rig.New(t, 3)
	path, today := filepath.Join(t.TempDir(), "refit.yaml"), time.Now().UTC().Truncate(24*time.Hour)
	freeze := func(from time.Time) {
		calendar := fmt.Sprintf("calendar: {timeZone: UTC, freezes: [{from: %s, to: %s, reason: the sale}]}", from.Format(time.DateOnly), from.AddDate(0, 0, 3).Format(time.DateOnly))
		r.Must(os.WriteFile(path, fmt.Appendf(nil, "clusters: {%s: {kubeconfig: %q, %s}}", rig.Name, r.Kubeconfig, withProvider(r, "%s", calendar)), 0o600))
		if r.Worker != nil {
			r.Worker.Kill()
			r.Worker.Restart()
		}
	}
	freeze(today)
	r.Must(r.Observe(t.Context()))
	r.Worker = r.WorkerWith(nil, "--config", path)
	thaw := upgrade.Moment(today.AddDate(0, 0, 4))

	output := r.Upgrade("--detach").Exits(0)
	assert.Contains(t, output, "it would start at "+thaw)
	assert.Contains(t, output, "waiting for the end of a freeze (the sale)")
	assert.Contains(t, output, "it next moves at "+thaw)
	r.LeftNothing()
	r.Refit("cancel").Exits(0)
	r.Refit("watch").Exits(4)

	t.Log("a start time is a durable timer")
	freeze(today.AddDate(0, 0, 7))
	at := time.Now().Add(10 * time.Second)
	r.Upgrade("--detach", "--at", at.Format(time.RFC3339Nano), "--interactive").Exits(0)
	freeze(today.AddDate(0, 0, 7))
	status := awaitWait(r, "now that w1 is done")
	assert.False(t, status.PhaseBeganAt.Before(at), "the roll began at %s", status.PhaseBeganAt)
	r.Refit("resume").Exits(0)
	awaitWait(r, "now that w2 is done")
	assert.NotEmpty(t, r.Node("w3").Spec.Taints)

	t.Log("a freeze stops a run that is under way, which takes its taints back")
	freeze(today)
	r.Refit("resume").Exits(0)
	awaitWait(r, "the end of a freeze")
	assert.Empty(t, r.Node("w3").Spec.Taints)
	assert.Equal(t, []string{"w3"}, r.Outdated())
	r.Refit("cancel").Exits(0)
	r.Refit("watch").Exits(4)

	r.Upgrade("--skip-check", "calendar").Exits(0)
	assert.Empty(t, r.Outdated())
	r.KeptPromises(1)
}
