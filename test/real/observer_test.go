//go:build real && linux

package real

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/test/metal"
)

func TestTheObserverTellsARebootFromADeadService(t *testing.T) {
	w := newWorld(t, 1, 1)
	cp1 := w.cluster.Host("cp1")
	cp1.Reboot()
	w.Await("the control plane and the Service to be back", func() bool {
		changes := w.observer.Record().Changes
		_, err := cp1.Run("curl --fail --max-time 2 http://" + cp1.IP + ":30080/")
		return err == nil && len(changes) > 0 && len(changes[len(changes)-1].Down) == 0
	})
	record := w.observer.Record()
	assert.Equal(t, 1, record.MostDown(metal.Etcd))
	assert.Equal(t, 1, record.MostDown(metal.APIServer))
	w.observer.AssertUndisturbed()

	w.cluster.Host("w1").MustRun("iptables -t nat -F")
	w.Await("a request to fail", func() bool { return len(w.observer.Record().Failures) > 0 })
	assert.Equal(t, "w1", w.observer.Record().Failures[0].Through)
}
