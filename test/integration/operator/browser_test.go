//go:build integration

package operator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/test/daemon"
	"github.com/refit-project/refit/test/rig"
)

// browse opens a page in a headless Chromium that can resolve no name, and so stays on loopback.
func browse(r *rig.Rig, url string) *rod.Page {
	t := r.T
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	require.NoError(t, err, "install the package chromium")
	ports, err := daemon.FreePorts(t.Context(), 1)
	r.Must(err)
	// Not t.TempDir, whose removal fails if one of Chromium's helpers is still writing.
	home, err := os.MkdirTemp("", "refit-chromium-")
	r.Must(err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })

	flags := []string{
		"--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--no-proxy-server", "--disable-quic", "--disable-sync",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--force-prefers-reduced-motion", "--disable-features=IsolateSandboxedIframes", // the UI puts each summary in one
		"--user-data-dir=" + filepath.Join(home, "profile"), fmt.Sprint("--remote-debugging-port=", ports[0]),
	}
	if os.Geteuid() == 0 { // it does not start as root otherwise
		flags = append(flags, "--no-sandbox")
	}
	process, err := daemon.Start(home, rig.Environment(home), chromium, flags...)
	r.Must(err)
	t.Cleanup(process.Kill)
	var control string
	r.Await("Chromium to listen", func() bool {
		r.Must(process.Alive())
		control, err = launcher.ResolveURL(fmt.Sprint("127.0.0.1:", ports[0]))
		return err == nil
	})

	browser := rod.New().ControlURL(control).Context(t.Context()).Timeout(10 * time.Minute).WithPanic(func(err any) { t.Fatal(err) })
	return browser.MustConnect().MustPage().MustSetViewport(1280, 900, 1, false).MustNavigate(url)
}

// awaitText waits until the page, with its frames, shows each text.
func awaitText(r *rig.Rig, page *rod.Page, texts ...string) {
	r.T.Helper()
	for _, text := range texts {
		r.Await("the page to show "+text, func() bool {
			shown, err := proto.DOMSnapshotCaptureSnapshot{ComputedStyles: []string{}}.Call(page) // it fails while a page loads
			return err == nil && slices.ContainsFunc(shown.Strings, func(s string) bool { return strings.Contains(s, text) })
		})
	}
}

// click waits for an element with the text. It moves no mouse, since that waits for the timeline's endless animation.
func click(page *rod.Page, selector, text string) {
	page.MustElementR(selector, "/"+text+"/").MustEval("() => this.click()")
}
