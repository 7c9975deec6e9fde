package gate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestASuccessorHasNotLostTheTaintThatClusterAPIPutsOnOldMachines(t *testing.T) {
	assert.True(t, isPassing(corev1.Taint{Key: "node.cluster.x-k8s.io/outdated-revision"}, upgrade.Policy{}))
	assert.False(t, isPassing(corev1.Taint{Key: "gpu"}, upgrade.Policy{}))
}
