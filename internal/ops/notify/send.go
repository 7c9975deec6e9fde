package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/refit-project/refit/internal/transport/secret"
)

const (
	deliveryTimeout = 5 * time.Second
	// longestRetryAfter bounds what one receiver can cost the others, whose later notifications wait in line.
	longestRetryAfter = 30 * time.Second
)

func newPost(ctx context.Context, source secret.Source, dir string, body []byte) (*http.Request, error) {
	address, err := source.Read(dir)
	if err == nil {
		_, err = parseURL(address)
	}
	if err != nil {
		return nil, fmt.Errorf("url: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("url: no request can be made to it")
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// send returns nil for a delivery. It never reads the answer's body, which may quote the URL.
func send(request *http.Request) *Undelivered {
	// A redirect that is followed turns into a GET with no body, whose success would pass for a delivery.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return &Undelivered{Reason: describe(err)}
	}
	defer response.Body.Close()
	code := response.StatusCode
	if code/100 == 2 {
		return nil
	}
	reason := fmt.Sprint("it answered with status ", code)
	if code < http.StatusInternalServerError && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests {
		return &Undelivered{Reason: reason, Final: true}
	}
	wait := retryAfter(response.Header.Get("Retry-After"))
	if wait > longestRetryAfter {
		return &Undelivered{Reason: fmt.Sprintf("%s, and asked for a wait of more than %s", reason, longestRetryAfter), Final: true}
	}
	return &Undelivered{Reason: reason, RetryAfter: wait}
}

// retryAfter reads seconds or a date, and anything else as 0.
func retryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return max(time.Until(date), 0)
	}
	seconds, _ := strconv.ParseUint(header, 10, 32)
	return time.Duration(seconds) * time.Second
}

// describe uses none of the error's own words. Those may quote the URL, its host or whatever the receiver sent back.
func describe(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host's name could not be resolved"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate could not be verified"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprint("it did not answer within ", deliveryTimeout)
	}
	return "the connection ended without a valid HTTP answer"
}
