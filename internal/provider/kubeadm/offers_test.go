package kubeadm

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestOnlyTheImagesThatTheUpgradeWillRunAreWanted(t *testing.T) {
	target := upgrade.Version{Major: 1, Minor: 34, Patch: 3}
	const images = `
image mirror/kube-apiserver:v1.34.3
image mirror/kube-proxy:v1.34.3
image images.invalid:5000/coredns/coredns:v1.12.1
image localhost/etcd:3.6.5-0
image localhost/pause:3.10.1
addon coredns
`
	assert.Equal(t, imageList{
		controlPlane: []string{"docker.io/mirror/kube-apiserver:v1.34.3", "localhost/etcd:3.6.5-0"},
		anywhere:     []string{"images.invalid:5000/coredns/coredns:v1.12.1", "localhost/pause:3.10.1"},
	}, readImageList("kubeadm v1.34.3"+images, target, nil))
	assert.Equal(t, []string{"localhost/pause:3.10.1"}, readImageList("kubeadm v1.34.3"+images, target, []string{"addon/coredns"}).anywhere)

	byOldKubeadm := readImageList("kubeadm v1.33.4"+images+"addon kube-proxy", target, nil)
	assert.Equal(t, []string{"docker.io/mirror/kube-apiserver:v1.34.3"}, byOldKubeadm.controlPlane)
	assert.Equal(t, []string{"docker.io/mirror/kube-proxy:v1.34.3"}, byOldKubeadm.anywhere)
	assert.Contains(t, byOldKubeadm.gap, "etcd and CoreDNS")
}
