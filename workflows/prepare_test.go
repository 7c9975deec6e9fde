package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/refit-project/refit/internal/upgrade"
)

// onHosts has a provider that downloads for 2 minutes, takes a snapshot for 1, and has one stage.
func onHosts(t *testing.T) *scene {
	s := newScene(t, 1, 1)
	s.stage("cp1")
	s.cluster.provider.Downloads, s.cluster.provider.Snapshots = true, true
	s.takes["Download"], s.takes["SnapshotEtcd"] = 2*minute, minute
	return s
}

func TestTheSnapshotIsTakenAgainAfterAWaitAndTheDownloadIsNot(t *testing.T) {
	s := onHosts(t)
	s.signal(150*minute/60, "pause")
	s.signal(hour, "resume")
	s.ends(upgrade.Completed)
	assert.Equal(t, "Download()@0 SnapshotEtcd()@2 SnapshotEtcd()@60 FollowStage(cp1)@61", s.story("Download", "SnapshotEtcd", "FollowStage"))
}

func TestAPauseStopsTheDownloadUntilTheResume(t *testing.T) {
	s := onHosts(t)
	s.signal(minute, "pause")
	s.signal(hour, "resume")
	s.ends(upgrade.Completed)
	assert.Equal(t, "Download()@0 Download()@60 SnapshotEtcd()@62", s.story("Download", "SnapshotEtcd"))
}

func TestNothingChangesAfterAFailedDownloadOrSnapshot(t *testing.T) {
	for activity, reason := range map[string]string{
		"Download": "downloading, before any change: no room", "SnapshotEtcd": "taking a snapshot of etcd: no room",
	} {
		s := onHosts(t)
		s.fails[activity] = []error{final(upgrade.UpdateFailed, "no room")}
		assert.Equal(t, reason, s.ends(upgrade.Failed).Reason)
		assert.Empty(t, s.story("FollowStage", "Cordon"))
		s.restored()
	}
}

func TestACancelDuringTheDownloadIsOnlyACancel(t *testing.T) {
	s := onHosts(t)
	s.signal(minute, "cancel")
	assert.Empty(t, s.ends(upgrade.Cancelled).Reason)
}
