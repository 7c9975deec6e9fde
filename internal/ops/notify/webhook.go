package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The Standard Webhooks convention sets these, the headers and the signature.
const (
	secretPrefix = "whsec_"
	shortestKey  = 24
)

func (w Webhook) request(ctx context.Context, dir string, m message) (*http.Request, error) {
	body, err := json.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encoding the notification: %w", err)
	}
	request, err := newPost(ctx, w.URL, dir, body)
	if err != nil {
		return nil, err
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10) // the attempt's, because receivers refuse old ones
	request.Header.Set("Webhook-Id", m.ID)
	request.Header.Set("Webhook-Timestamp", timestamp)
	if !w.SigningSecret.IsZero() {
		key, err := w.key(dir)
		if err != nil {
			return nil, fmt.Errorf("signingSecret: %w", err)
		}
		request.Header.Set("Webhook-Signature", sign(key, m.ID, timestamp, body))
	}
	return request, nil
}

func (w Webhook) key(dir string) ([]byte, error) {
	// Such a secret can pass for a name or a path, which Read's errors would quote.
	if strings.HasPrefix(w.SigningSecret.Env, secretPrefix) || strings.HasPrefix(w.SigningSecret.File, secretPrefix) {
		return nil, errors.New("env takes the name of an environment variable, and file a path, not the value itself")
	}
	value, err := w.SigningSecret.Read(dir)
	if err != nil {
		return nil, err
	}
	encoded, prefixed := strings.CutPrefix(value, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(key) < shortestKey {
		return nil, fmt.Errorf("it must be %s and then at least %d bytes in base64, as from `echo %[1]s$(openssl rand -base64 32)`", secretPrefix, shortestKey)
	}
	return key, nil
}

func sign(key []byte, id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
