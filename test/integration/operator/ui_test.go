//go:build integration

package operator

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/rig"
)

func TestTheTemporalUITellsTheStoryAndPausesTheRun(t *testing.T) {
	r := rig.New(t, 4)
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})
	r.Upgrade("--reason", "CHG-1187 <b>now</b>", "--detach").Exits(0)
	hold.Await(2)

	page := browse(r, r.Worker.UI+"/namespaces/default/workflows/refit%2Fprod/"+r.Status().UpgradeID)
	awaitText(r, page, "upgrade w1 (canary of pool default)", "upgrade w2 (pool default)", "upgrade w3 (pool default)", "run the pre-checks")

	click(page, "button", "More Actions")
	click(page, "[data-testid=signal-button]", "Send a Signal")
	click(page, "[data-testid=signal-select-button]", ".*")
	click(page, "[role=option]", "pause")
	click(page, "#signal-confirmation-modal [type=submit]:enabled", "Submit")
	r.Await("the run to be paused", func() bool { return r.Status().Paused })

	hold.Release()
	r.Await("the nodes in flight to finish", func() bool { return r.Status().Done == 3 })
	page.MustReload()
	click(page, "[data-testid=user-metadata-tab]", "User Metadata")
	awaitText(r, page, "by tests (CHG-1187 <b>now</b>)", "upgrade of prod to v1.34.3: paused, in phase nodes", "3 done, 0 in flight, 1 pending")
	assert.Equal(t, []string{"w4"}, r.Outdated())
	assert.Equal(t, upgrade.SignalPause, r.Report().Orders[1].Action)

	r.Refit("resume").Exits(0)
	r.Refit("watch").Exits(0)
	r.KeptPromises(2)
}
