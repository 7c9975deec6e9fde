package upgrade_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/upgrade"
)

func version(t *testing.T, text string) upgrade.Version {
	t.Helper()
	v, err := upgrade.ParseVersion(text)
	require.NoError(t, err)
	return v
}

func TestVersionsAreReadWithOrWithoutAVAndKeepTheirSuffix(t *testing.T) {
	for text, suffix := range map[string]string{
		"1.34.3":              "",
		"v1.34.3":             "",
		"v1.34.3+k3s1":        "+k3s1",
		"1.34.3+rke2r1":       "+rke2r1",
		"v1.34.3-eks-113cf36": "-eks-113cf36",
		"v1.34.3-gke.1289000": "-gke.1289000",
		"v1.34.3-rc.1+k0s":    "-rc.1+k0s",
	} {
		assert.Equal(t, upgrade.Version{Major: 1, Minor: 34, Patch: 3, Suffix: suffix}, version(t, text))
		assert.Equal(t, "v1.34.3"+suffix, version(t, text).String())
	}
}

func TestAnythingElseIsNotAVersion(t *testing.T) {
	for _, text := range []string{"", "latest", "1.34", "1.34.x", "1.34.3.1", " 1.34.3", "1.34.3\n", "1.34.3-", "1.34.3+a b", "1.99999999999999999999.0"} {
		_, err := upgrade.ParseVersion(text)
		assert.ErrorContains(t, err, "write all three numbers", "%q", text)
	}
}

func TestVersionsAreOrderedByTheirNumbersAlone(t *testing.T) {
	for _, c := range []struct {
		a, b          string
		whole, minors int
	}{
		{"1.9.0", "1.10.0", -1, -1},
		{"1.34.10", "1.34.9", 1, 0},
		{"1.33.9", "1.34.0", -1, -1},
		{"2.0.0", "1.34.3", 1, 1},
		{"1.34.3-eks-1", "1.34.3", 0, 0},
	} {
		assert.Equal(t, c.whole, version(t, c.a).Compare(version(t, c.b)), "%+v", c)
		assert.Equal(t, c.minors, version(t, c.a).CompareMinor(version(t, c.b)), "%+v", c)
	}
}

func TestASuffixCountsOnlyWhenTheTargetGivesOne(t *testing.T) {
	node := version(t, "1.34.3+k3s1")
	for target, want := range map[string]bool{"1.34.3": true, "1.34.3+k3s1": true, "1.34.3+k3s2": false, "1.34.2": false, "1.34.4+k3s1": false} {
		assert.Equal(t, want, node.Satisfies(version(t, target)), target)
	}
	assert.False(t, version(t, "1.34.3").Satisfies(node))
}

func TestVersionsSurviveJSONEvenWhenUnknown(t *testing.T) {
	versions := []upgrade.Version{{}, version(t, "1.34.3+k3s1")}
	data, err := json.Marshal(versions)
	require.NoError(t, err)
	assert.JSONEq(t, `["", "v1.34.3+k3s1"]`, string(data))

	var back []upgrade.Version
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, versions, back)
}

func TestTheControlPlaneIsAtTheTargetOnlyWhenEveryAPIServerIs(t *testing.T) {
	target, bare, old := version(t, "1.34.3+k3s1"), version(t, "1.34.3"), version(t, "1.33.4")
	servers := func(versions ...upgrade.Version) upgrade.Inventory { return upgrade.Inventory{APIServers: versions} }

	assert.True(t, servers(target, bare).ControlPlaneAt(target), "an image's tag need not spell the suffix")
	assert.False(t, servers(bare, target).ControlPlaneAt(target))
	assert.False(t, servers(target, old).ControlPlaneAt(target))
	assert.False(t, servers().ControlPlaneAt(target))
	assert.Equal(t, old, servers(target, old, bare).OldestAPIServer())
}

func TestATargetWithNoPatchIsSatisfiedByAnyPatchOfItsMinor(t *testing.T) {
	var target upgrade.Version
	require.NoError(t, target.UnmarshalText([]byte("1.30")))
	assert.Equal(t, "v1.30", target.String())
	for text, want := range map[string]bool{"v1.30.0": true, "v1.30.14-eks-3abbec1": true, "v1.3.0": false, "v1.31.0": false} {
		v, err := upgrade.ParseVersion(text)
		require.NoError(t, err)
		assert.Equal(t, want, v.Satisfies(target), text)
	}
}
