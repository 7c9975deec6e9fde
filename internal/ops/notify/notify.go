// Package notify tells people what an upgrade is doing, through the log, Slack and signed JSON webhooks.
package notify

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/utils/lru"

	"github.com/refit-project/refit/internal/upgrade"
)

// remembered is how many deliveries are kept in mind. A retry comes within a minute, so this is plenty.
const remembered = 10_000

// message is a notification as it is sent.
type message struct {
	upgrade.Notification
	// Link leads to the run in Temporal's UI, if that has a known address.
	Link string `json:"link,omitempty"`
}

// receiver makes its requests from secrets that it reads afresh, starting relative paths in dir.
type receiver interface {
	request(ctx context.Context, dir string, m message) (*http.Request, error)
}

// namedReceiver is known by its place in the config, because its URL is a secret.
type namedReceiver struct {
	receiver
	name string
}

type delivery struct{ notification, receiver string }

// Notifier delivers notifications.
type Notifier struct {
	receivers     []namedReceiver
	dir           string
	ui, namespace string
	// settled maps each delivery that must not be tried again to its *Undelivered, which is nil if it arrived.
	settled *lru.Cache
	log     *zap.Logger
}

// New checks every receiver's secrets, and sends nothing. Dir is the config's folder.
func New(config Config, dir string, log *zap.Logger) (n *Notifier, err error) {
	n = &Notifier{dir: dir, settled: lru.New(remembered), log: log}
	for i, slack := range config.Slack {
		n.receivers = append(n.receivers, namedReceiver{slack, fmt.Sprint("slack ", i+1)})
	}
	for i, webhook := range config.Webhooks {
		n.receivers = append(n.receivers, namedReceiver{webhook, fmt.Sprint("webhook ", i+1)})
	}
	for _, r := range n.receivers {
		if _, err := r.request(context.Background(), dir, message{}); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	if config.TemporalUI != "" {
		if n.ui, err = parseUI(config.TemporalUI); err != nil {
			return nil, fmt.Errorf("temporalUI: %w", err)
		}
	}
	return n, nil
}

// LinkTo says where runs are, before the first Post. The config's UI wins over the embedded one, which may be "".
func (n *Notifier) LinkTo(embeddedUI, namespace string) {
	n.ui, n.namespace = cmp.Or(n.ui, embeddedUI), namespace
}

func (n *Notifier) link(note upgrade.Notification) string {
	if n.ui == "" {
		return ""
	}
	return fmt.Sprintf("%s/namespaces/%s/workflows/%s/%s/history",
		strings.TrimRight(n.ui, "/"), url.PathEscape(n.namespace), url.PathEscape(note.WorkflowID), url.PathEscape(note.RunID))
}

// Log writes the notification to the log.
func (n *Notifier) Log(note upgrade.Notification) {
	n.log.Info(note.Message, zap.String("event", string(note.Event)), zap.String("cluster", note.Cluster), zap.String("upgradeId", note.UpgradeID))
}

// Undelivered says which receivers did not take a notification, and whether to try again. It holds no secret.
type Undelivered struct {
	Reason string
	// Final means that trying again would change nothing.
	Final bool
	// RetryAfter is how long a receiver asked to be left alone, or 0.
	RetryAfter time.Duration
}

func (u *Undelivered) Error() string { return u.Reason }

// Post sends the notification to all receivers at once, so that a dead one does not hold up the rest. A repeat leaves
// out those that have taken it, or refused it for good. Its error is an *Undelivered.
func (n *Notifier) Post(ctx context.Context, note upgrade.Notification) error {
	failures := make([]*Undelivered, len(n.receivers))
	var posts sync.WaitGroup
	for i, r := range n.receivers {
		posts.Go(func() { failures[i] = n.postOnce(ctx, r, message{note, n.link(note)}) })
	}
	posts.Wait()

	all := &Undelivered{Final: true}
	var reasons []string
	for i, failure := range failures {
		if failure != nil {
			reasons = append(reasons, fmt.Sprintf("posting to %s: %s", n.receivers[i].name, failure.Reason))
			all.Final, all.RetryAfter = all.Final && failure.Final, max(all.RetryAfter, failure.RetryAfter)
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	all.Reason = upgrade.Clauses(reasons)
	return all
}

func (n *Notifier) postOnce(ctx context.Context, r namedReceiver, m message) *Undelivered {
	key := delivery{m.ID, r.name}
	if earlier, found := n.settled.Get(key); found {
		return earlier.(*Undelivered)
	}
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	request, err := r.request(ctx, n.dir, m)
	if err != nil {
		return &Undelivered{Reason: err.Error()}
	}
	failure := send(request)
	if failure == nil || failure.Final {
		n.settled.Add(key, failure)
	}
	return failure
}
