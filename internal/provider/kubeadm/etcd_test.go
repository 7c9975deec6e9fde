package kubeadm

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
)

func TestEveryMemberThatIsNotAHealthyVoterIsAFault(t *testing.T) {
	status, err := readEtcdStatus(`etcd answers
members {"header":{"raft_term":"2"}, "members":[` +
		`{"ID":"1", "name":"cp1", "peerURLs":["https://192.0.2.1:2380"], "clientURLs":["https://192.0.2.1:2379"]},` +
		`{"ID":"2", "name":"renamed", "peerURLs":["https://192.0.2.2:2380"], "clientURLs":["https://192.0.2.2:2379"]},` +
		`{"ID":"3", "name":"cp3", "clientURLs":["https://192.0.2.3:2379"], "isLearner":true},` +
		`{"ID":"4", "name":"deleted", "clientURLs":["https://192.0.2.4:2379"]},` +
		`{"ID":"5", "peerURLs":["https://192.0.2.5:2380"]}]}
health https://192.0.2.1:2379 {"health":"true","reason":""}
health https://192.0.2.2:2379 {"health":"false","reason":"ALARM NOSPACE"}
health https://192.0.2.3:2379 {"health":"true"}
health https://192.0.2.4:2379
`)
	require.NoError(t, err)
	inv := upgrade.Inventory{Machines: []upgrade.Machine{{Name: "cp1"}, {Name: "cp2"}, {Name: "cp3"}}}
	assert.Equal(t, []upgrade.Fault{
		{Node: "cp2", Text: "the etcd member renamed is unhealthy (ALARM NOSPACE)"},
		{Node: "cp3", Text: "the etcd member cp3 is a learner, and has no vote"},
		{Text: "the etcd member deleted does not answer"},
		{Text: "the etcd member at https://192.0.2.5:2380 was added, and has never started"},
	}, status.faults(inv, []host{{Job: upgrade.Job{Node: "cp2", NodeIP: "192.0.2.2"}}}))
}

func TestTheSnapshotFromBeforeAnUnfinishedUpgradeOutlastsAnyNumberOfTries(t *testing.T) {
	v := func(minor, patch int) upgrade.Version { return upgrade.Version{Major: 1, Minor: minor, Patch: patch} }
	folders := []string{"/srv/mine", "/srv/20260101T000000Z-before-vmine"}
	day := func(n int, before bool, target upgrade.Version) string {
		name := newSnapshot("cp1", time.Date(2026, 1, n, 0, 0, 0, 0, time.UTC), before, target).name
		folders = append(folders, snapshotFolder+"/"+name)
		return name
	}
	finished, cancelled, first := day(1, true, v(33, 4)), day(2, true, v(34, 3)), day(3, true, v(34, 3))
	retried, second := day(4, false, v(34, 3)), day(5, true, v(34, 4))
	older := day(6, false, v(34, 4))
	day(7, false, v(34, 4))
	day(8, false, v(34, 4))

	assert.Equal(t, []string{older, retried, cancelled, finished}, surplus(snapshotsIn("cp1", folders), 2, v(34, 4), v(33, 4)))
	assert.Equal(t, []string{older, second, retried, first, cancelled, finished}, surplus(snapshotsIn("cp1", folders), 2, v(35, 1), v(34, 4)))
}
