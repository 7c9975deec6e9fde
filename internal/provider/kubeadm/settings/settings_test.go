package settings_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/kubeadm/settings"
)

const rendered = `
metadata: {name: kube-apiserver, creationTimestamp: null}
spec:
  containers:
  - name: kube-apiserver
    image: images.invalid/kube-apiserver:v1.33.4
    command: [kube-apiserver, --allow-privileged=true, "--feature-gates=One=true,Two=false", --request-timeout=1m0s, --secure-port=6443]
    resources: {requests: {cpu: 250m}}
    volumeMounts: [{name: k8s-certs, mountPath: /etc/kubernetes/pki, readOnly: true}]
  volumes: [{name: k8s-certs, hostPath: {path: /etc/kubernetes/pki}}]
`

func pod(t *testing.T, replacements ...string) settings.Settings {
	s, err := settings.OfStaticPod([]byte(strings.NewReplacer(replacements...).Replace(rendered)))
	require.NoError(t, err)
	return s
}

func TestAManifestThatMeansTheSameLosesNothing(t *testing.T) {
	same := pod(t, "\n", "\r\n", "--allow-privileged=true", "--allow-privileged", "One=true,Two=false", "Two=false,One=true", "1m0s", "60s",
		"--secure-port=6443", `--secure-port, "6443", --initial-cluster-state=existing`, "250m", "0.25", "k8s-certs", "pki", "v1.33.4", "v1.33.1")
	assert.Empty(t, same.LostIn(pod(t)))
	assert.Empty(t, same.FlagsGainedIn(pod(t)))
}

func TestAFlagAMountOrAFieldThatWouldGoIsShown(t *testing.T) {
	edited := pod(t, "--allow-privileged=true", "--audit-log-path=/var/log/audit.log", "6443", "8443", "250m", "2",
		"volumeMounts: [", "volumeMounts: [{name: audit, mountPath: /var/log}, ", "volumes: [", "volumes: [{name: audit, hostPath: {path: /srv/log}}, ")
	assert.Equal(t, []string{
		"--audit-log-path=/var/log/audit.log", "--secure-port=8443 (it would be 6443)", "resources.requests.cpu: 2 (it would be 250m)", "the mount at /var/log: /srv/log",
	}, edited.LostIn(pod(t)))
	assert.Equal(t, []string{"--allow-privileged=true"}, edited.FlagsGainedIn(pod(t)))
}

func TestNoSecretIsShown(t *testing.T) {
	edited := pod(t, "--secure-port=6443", `--secure-port=6443, --oidc-client-secret=Swordfish, "--etcd-servers=https://root:hunter2@etcd.invalid", --extra=ghp_abc123, --pin-token=123456, hunter2, Swordfish`,
		"    resources:", "    env: [{name: HTTPS_PROXY, value: Swordfish}]\n    resources:",
		"creationTimestamp: null", "annotations: {note: Swordfish}",
		"  volumes:", "  - {name: kms, args: [Swordfish]}\n  volumes:")
	lost := edited.LostIn(pod(t))
	assert.Len(t, lost, 9)
	assert.NotRegexp(t, "Swordfish|hunter2|ghp_|123456", lost)
}

func TestAKubeletsConfigIsComparedByItsSettings(t *testing.T) {
	read := func(text string) settings.Settings {
		s, err := settings.OfKubelet([]byte(text))
		require.NoError(t, err)
		return s
	}
	present := read("\ufeffmaxPods: 250\r\nevictionHard: {memory.available: 500Mi}\r\nclusterDNS:\r\n- 192.0.2.10\r\nfailSwapOn: false\r\n" +
		"shutdownGracePeriod: 2m\r\nsyncFrequency: 0s\r\nlogging: {verbosity: 0}\r\ncontainerRuntimeEndpoint: \"\"\r\n")
	assert.Equal(t, []string{"evictionHard.memory.available: 500Mi", "failSwapOn: false", "maxPods: 250 (it would be 110)"},
		present.LostIn(read("clusterDNS: [192.0.2.10]\nmaxPods: 110\nshutdownGracePeriod: 2m0s\nrotateCertificates: true")))
}
