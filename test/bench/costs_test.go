//go:build bench

package bench

import (
	"cmp"
	"log/slog"
	"net/url"
	"path"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

// countRequests reads the API server's own log of the worker's requests, and logs them by kind.
func (r *bench) countRequests(of measurement) (requests, fullLists int) {
	r.B.Helper()
	kinds := map[string]int{}
	r.Must(r.Requests(of.began, func(request sandbox.Request) {
		uri, err := url.Parse(request.URI)
		r.Must(err)
		kind := request.Verb + " " + cmp.Or(path.Join(request.Object.Resource, request.Object.Subresource), uri.Path)
		if readsAll(request, uri.Query()) {
			kind += " (all)"
			fullLists++
		}
		kinds[kind]++
		requests++
	}))
	require.NotZero(r.B, requests, "requests in the audit log")
	r.B.Logf("%d API requests: %s", requests, largestFirst(kinds, "%s %d"))
	return requests, fullLists
}

// readsAll is true of the first page of a list of every object of a resource, and of a watch that begins with one.
func readsAll(request sandbox.Request, query url.Values) bool {
	version := query.Get("resourceVersion")
	lists := request.Verb == "list" && query.Get("continue") == "" ||
		request.Verb == "watch" && (query.Get("sendInitialEvents") == "true" || version == "" || version == "0")
	narrowed := request.Object.Namespace != "" || query.Get("fieldSelector") != "" || query.Get("labelSelector") != ""
	return lists && !narrowed
}

// histories sums up an upgrade's workflows.
type histories struct {
	events, children, running int
	parentRuns, parentEvents  int
	largestParent             int
	largestParentBytes        int
}

// readHistories waits for Temporal's visibility store, which trails the workflows.
func (r *bench) readHistories(nodes int) (h histories) {
	r.B.Helper()
	temporal, err := client.DialContext(r.B.Context(), client.Options{
		HostPort: r.Worker.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	r.Must(err)
	defer temporal.Close()
	r.Await("Temporal to list every workflow as closed", func() bool {
		h = r.listHistories(temporal)
		return h.running == 0 && h.parentRuns > 0 && h.children >= nodes
	})
	r.B.Logf("%d Temporal events: %d in %d runs of the parent, and the rest in %d children", h.events, h.parentEvents, h.parentRuns, h.children)
	return h
}

func (r *bench) listHistories(temporal client.Client) (h histories) {
	request := &workflowservice.ListWorkflowExecutionsRequest{
		PageSize: 1000, Query: "WorkflowType IN ('" + upgrade.WorkflowUpgradeCluster + "', 'UpgradeNode')",
	}
	for {
		page, err := temporal.ListWorkflow(r.B.Context(), request)
		r.Must(err)
		for _, run := range page.GetExecutions() {
			events := int(run.GetHistoryLength())
			h.events += events
			switch {
			case run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
				h.running++
			case run.GetType().GetName() == upgrade.WorkflowUpgradeCluster:
				h.parentRuns++
				h.parentEvents += events
				h.largestParent = max(h.largestParent, events)
				h.largestParentBytes = max(h.largestParentBytes, int(run.GetHistorySizeBytes()))
			default:
				h.children++
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return h
		}
	}
}
