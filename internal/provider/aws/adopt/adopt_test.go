package adopt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws/adopt"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestAStoreIsAFolderOrABucket(t *testing.T) {
	for _, store := range []string{"", "s3://", "s3:///prefix", "gs://bucket", "~/state"} {
		_, err := adopt.New(adopt.Config{Store: store}, t.TempDir(), nil, "old")
		require.ErrorContains(t, err, "the store", store)
	}
}

func TestAnInvalidOrUnchangedNameIsABadRequest(t *testing.T) {
	adopter, err := adopt.New(adopt.Config{Store: "state"}, t.TempDir(), nil, "old")
	require.NoError(t, err)
	for _, name := range []string{"", "old", "../new", "a/b", "New", "new.", "*", strings.Repeat("n", 106)} {
		_, err := adopter.Plan(t.Context(), name, upgrade.Version{})
		require.Equal(t, upgrade.BadRequest, upgrade.CauseOf(err), name)
		_, err = adopter.Step(t.Context(), name, upgrade.Version{}, adopt.StepRecord)
		require.Equal(t, upgrade.BadRequest, upgrade.CauseOf(err), name)
	}
}

func TestNothingIsChangedWithoutARecord(t *testing.T) {
	adopter, err := adopt.New(adopt.Config{Store: "state"}, t.TempDir(), nil, "old")
	require.NoError(t, err)
	_, err = adopter.Step(t.Context(), "new", upgrade.Version{}, adopt.StepScaleGroups)
	require.ErrorContains(t, err, "is missing")
}
