package endpoint

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
)

const answerLimit = 32 << 20

// Request is one call to an API.
type Request struct {
	Method string
	// Path and Query are added to those of the endpoint's URL.
	Path  string
	Query url.Values
	JSON  []byte
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Code int
	// Body has no secrets in it, even if the server echoed them.
	Body string
	host string
}

func (e *StatusError) Error() string {
	message := fmt.Sprintf("%s answered %d %s", e.host, e.Code, http.StatusText(e.Code))
	if e.Code/100 == 3 {
		message += ", and redirects are not followed"
	}
	return message
}

// Call returns the body of a 2xx answer.
func (e *Endpoint) Call(ctx context.Context, request Request) ([]byte, error) {
	address := e.url.JoinPath(request.Path)
	query := address.Query()
	maps.Copy(query, request.Query)
	address.RawQuery = query.Encode()

	body, err := e.exchange(ctx, request.Method, address, request.JSON, answerLimit+1)
	if len(body) > answerLimit {
		return nil, fmt.Errorf("%s answered with more than %d MiB", e.url.Host, answerLimit>>20)
	}
	return body, err
}

// Probe returns nil if a GET of the URL itself is answered with 2xx. It does not wait for the body.
func (e *Endpoint) Probe(ctx context.Context) error {
	_, err := e.exchange(ctx, http.MethodGet, e.url, nil, 0)
	return err
}

// exchange sends a request, and reads up to limit bytes of the answer.
func (e *Endpoint) exchange(ctx context.Context, method string, address *url.URL, json []byte, limit int64) ([]byte, error) {
	bounded, cancel := context.WithTimeout(ctx, e.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(bounded, method, address.String(), bytes.NewReader(json))
	if err != nil {
		return nil, fmt.Errorf("no request can be made of the url of %s", e.url.Host) // err would quote it
	}
	if json != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if err := e.authorize(request); err != nil {
		return nil, err
	}

	var body []byte
	response, err := e.transport.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, limit))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && bounded.Err() != nil:
		return nil, fmt.Errorf("%s did not answer within %s", e.url.Host, e.timeout)
	case err != nil:
		return nil, fmt.Errorf("calling %s: %s", e.url.Host, e.redact(err.Error(), request))
	case response.StatusCode/100 != 2:
		return nil, &StatusError{Code: response.StatusCode, Body: e.redact(string(body), request), host: e.url.Host}
	}
	return body, nil
}
