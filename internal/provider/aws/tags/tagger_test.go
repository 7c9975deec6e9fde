package tags_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/provider/aws/tags"
)

func TestTagsThatCouldNeverBeWrittenAreRefusedAtOnce(t *testing.T) {
	tooMany := map[string]string{}
	for i := range 51 {
		tooMany[fmt.Sprint(i)] = ""
	}
	for want, given := range map[string]map[string]string{
		"the key is empty":                 {"": "x"},
		"which cluster owns":               {"KubernetesCluster": "x"},
		"only `refit adopt` changes":       {"kubernetes.io/cluster/x": "owned"},
		"refit's own":                      {"refit.dev/x": "x"},
		"the key starts with aws:":         {"AWS:x": "x"},
		"{{patch}} is not a placeholder":   {"x": "{{minor}}.{{patch}}"},
		"only a value may hold":            {"{{version}}": "x"},
		"the key is longer than the 127":   {strings.Repeat("k", 128): "x"},
		"the value is longer than the 256": {"x": strings.Repeat("v", 257)},
		"the value may hold only":          {"x": "a,b"},
		"starts or ends with a space":      {"x ": "x"},
		"there are 51 tags":                tooMany,
	} {
		_, err := tags.New(given, nil, "prod")
		require.ErrorContains(t, err, want)
	}
	_, err := tags.New(map[string]string{"équipe": "", "k8s/version": "{{version}} of {{minor}}"}, nil, "prod")
	require.NoError(t, err)
}
