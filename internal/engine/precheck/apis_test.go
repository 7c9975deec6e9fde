package precheck

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

func TestOnlyAPIsThatTheTargetRemovesAreReported(t *testing.T) {
	apis, err := parseDeprecatedAPIs([]byte(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="flowcontrol.apiserver.k8s.io",removed_release="1.32",resource="flowschemas",subresource="status",version="v1beta3"} 1
apiserver_requested_deprecated_apis{group="networking.k8s.io",removed_release="1.37",resource="ipaddresses",subresource="",version="v1beta1"} 1
apiserver_request_total{code="200"} 7
`))
	require.NoError(t, err)
	s := Snapshot{run: newRun(to("1.32.1")), inv: inventory("1.31.4"), deprecated: apis}
	assert.Equal(t, []string{"warning api/flowschemas.v1beta3.flowcontrol.apiserver.k8s.io"}, found(s.Plan(), upgrade.CheckRemovedAPIs))
}

// The sandbox's API server serves nothing whose removal is planned, so this shows the reading and the control case.
func TestADeprecatedAPIWithNoRemovalPlannedIsReadAndNotReported(t *testing.T) {
	r := borrow(t)
	_, err := r.Client.CoreV1().Endpoints("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	endpoints := deprecatedAPI{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "endpoints"}}
	eventually(t, func(c *assert.CollectT) { // a request is counted after it has been answered
		apis, err := readDeprecatedAPIs(t.Context(), &kube.Cluster{Client: r.Client})
		require.NoError(c, err)
		assert.Contains(c, apis, endpoints)
	})
	assert.Empty(t, r.plan(t, to("1.35.0"), withControlPlaneProvider).Findings)
}
