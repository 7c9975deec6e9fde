package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const auditLog = "audit.log"

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  users: [` + User + `]
`

// Request is a request of User's, as the API server logged it.
type Request struct {
	Verb string `json:"verb"`
	URI  string `json:"requestURI"`
	// Object is empty for a path such as /readyz.
	Object struct {
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
		Namespace   string `json:"namespace"`
	} `json:"objectRef"`
	Received time.Time `json:"requestReceivedTimestamp"`
}

// writeAuditPolicy returns the API server's flags for it.
func writeAuditPolicy(dir string) ([]string, error) {
	policy := filepath.Join(dir, "audit.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return nil, fmt.Errorf("writing the audit policy: %w", err)
	}
	return []string{
		"--audit-policy-file=" + policy,
		"--audit-log-path=" + filepath.Join(dir, auditLog),
		"--audit-log-maxsize=1000000", // megabytes, so that it is never rotated
	}, nil
}

// Requests visits the requests that User has made since a time. It needs Options.Audit.
func (c *Cluster) Requests(since time.Time, visit func(Request)) error {
	log, err := os.Open(filepath.Join(c.Dir, auditLog))
	if err != nil {
		return fmt.Errorf("reading the audit log: %w", err)
	}
	defer log.Close()
	for events := json.NewDecoder(log); events.More(); {
		var event struct {
			Request
			Stage string `json:"stage"`
		}
		if err := events.Decode(&event); err != nil {
			return fmt.Errorf("reading the audit log: %w", err)
		}
		// A watch is logged when it starts, and again if it ends.
		repeated := event.Verb == "watch" && event.Stage != "ResponseStarted"
		if !repeated && !event.Received.Before(since) {
			visit(event.Request)
		}
	}
	return nil
}
