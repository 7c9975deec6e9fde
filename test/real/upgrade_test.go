//go:build real && linux

package real

import "testing"

func TestOneControlPlaneAndTwoWorkers(t *testing.T) {
	w := newWorld(t, 1, 2)
	w.start(config{})
	t.Log(w.Upgrade().Exits(0))
	w.upgraded()
}
