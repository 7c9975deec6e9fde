// Package notify tells people what an upgrade is doing, through the log and JSON webhooks.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/upgrade"
)

const deliveryTimeout = 5 * time.Second

// Config is the notify block of the worker's config.
type Config struct {
	Webhooks []Webhook `yaml:"webhooks"`
}

// Webhook is one receiver. Its URL is treated as a secret.
type Webhook struct {
	URL string `yaml:"url"`
	// URLEnv names an environment variable that holds the URL.
	URLEnv string `yaml:"urlEnv"`
}

// Notifier delivers notifications.
type Notifier struct {
	urls []string
	log  *zap.Logger
}

// New checks each webhook's URL.
func New(config Config, log *zap.Logger) (*Notifier, error) {
	n := &Notifier{log: log}
	for i, webhook := range config.Webhooks {
		address, err := webhook.address()
		if err != nil {
			return nil, fmt.Errorf("webhook %d: %w", i+1, err)
		}
		n.urls = append(n.urls, address)
	}
	return n, nil
}

func (w Webhook) address() (string, error) {
	if (w.URL == "") == (w.URLEnv == "") {
		return "", errors.New("give either url or urlEnv")
	}
	if strings.ContainsAny(w.URLEnv, ":/$") {
		return "", errors.New("urlEnv takes the name of an environment variable, such as WEBHOOK_URL")
	}
	address := w.URL
	if w.URLEnv != "" {
		if address = os.Getenv(w.URLEnv); address == "" {
			return "", fmt.Errorf("the environment variable %s is not set", w.URLEnv)
		}
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", errors.New("the URL is not of the form http(s)://host/path")
	}
	return address, nil
}

// Log writes the notification to the log.
func (n *Notifier) Log(note upgrade.Notification) {
	n.log.Info(note.Message, zap.String("event", string(note.Event)), zap.String("cluster", note.Cluster), zap.String("upgradeId", note.UpgradeID))
}

// Post sends the notification to every webhook at once, so that a dead one does not hold up the rest.
func (n *Notifier) Post(ctx context.Context, note upgrade.Notification) error {
	body, err := json.Marshal(note)
	if err != nil {
		return fmt.Errorf("encoding the notification: %w", err)
	}
	errs := make([]error, len(n.urls))
	var posts sync.WaitGroup
	for i, address := range n.urls {
		posts.Go(func() {
			if err := post(ctx, address, body); err != nil {
				errs[i] = fmt.Errorf("posting to webhook %d: %w", i+1, err)
			}
		})
	}
	posts.Wait()
	return errors.Join(errs...)
}

func post(ctx context.Context, address string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect that is followed turns into a GET with no body, whose success would pass for a delivery.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		// Some services put the secret in the host's name.
		return errors.New(strings.ReplaceAll(withoutURL(err).Error(), request.URL.Hostname(), "HOST"))
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}

func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
