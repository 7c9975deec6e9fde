//go:build integration

package operator

import (
	"os"
	"testing"
	"time"

	"github.com/refit-project/refit/test/rig"
)

func TestTheTemporalUITellsTheStoryAndPausesTheRun(t *testing.T) {
	r := rig.New(t, 4)
	hold := r.HoldUpdates(1)
	r.Start(rig.Config{Policy: "maxUnavailable: 2"})
	r.Upgrade("--reason", "CHG-1187", "--detach").Exits(0)
	hold.Await(2)

	page := browse(r, r.Worker.UI+"/namespaces/default/workflows/refit%2Fprod/"+r.Status().UpgradeID)
	awaitText(r, page, "refit/prod")
	os.WriteFile("/tmp/ui.url", []byte(r.Worker.UI+"/namespaces/default/workflows/refit%2Fprod/"+r.Status().UpgradeID), 0o644)
	time.Sleep(8 * time.Second)
	page.MustScreenshot("/tmp/ui1.png")
	os.WriteFile("/tmp/ui1.html", []byte(page.MustHTML()), 0o644)
	page.MustElementR("button", "More Actions").MustClick()
	page.MustElementR("[role=menuitem]", "Send a Signal").MustClick()
	time.Sleep(3 * time.Second)
	page.MustScreenshot("/tmp/ui2.png")
	os.WriteFile("/tmp/ui2.html", []byte(page.MustHTML()), 0o644)
	page.MustNavigate(r.Worker.UI + "/namespaces/default/workflows/refit%2Fprod/" + r.Status().UpgradeID + "/user-metadata")
	time.Sleep(8 * time.Second)
	page.MustScreenshot("/tmp/ui3.png")
	os.WriteFile("/tmp/ui3.html", []byte(page.MustHTML()), 0o644)
	hold.Release()
}
