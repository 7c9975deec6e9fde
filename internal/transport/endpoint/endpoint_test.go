package endpoint_test

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/refit-project/refit/internal/transport/endpoint"
	"github.com/refit-project/refit/internal/transport/secret"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func call(t *testing.T, config endpoint.Config, timeout time.Duration) (string, error) {
	t.Helper()
	server, err := endpoint.New(config, "", timeout)
	require.NoError(t, err)
	body, err := server.Call(t.Context(), endpoint.Request{Method: http.MethodPost, Path: "api", Query: url.Values{"q": {"a&b"}}})
	return string(body), err
}

func TestACallKeepsTheURLsPrefixQueryAndUser(t *testing.T) {
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprint(w, r.RequestURI, " ", user, password)
	})
	for given, want := range map[string]string{
		address:                   "/api?q=a%26b ",
		address + "/":             "/api?q=a%26b ",
		address + "/am/?tenant=x": "/am/api?q=a%26b&tenant=x ",
		strings.Replace(address, "//", "//me:pw@", 1): "/api?q=a%26b mepw",
	} {
		got, err := call(t, endpoint.Config{URL: given}, time.Minute)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestTheCAFileIsTrustedAndTheTokenIsReadAfresh(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	dir := t.TempDir()
	save := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	}
	save("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	save("token", "first\n")
	trusting, err := endpoint.New(endpoint.Config{URL: server.URL, CAFile: "ca.pem", Token: secret.Source{File: "token"}}, dir, time.Minute)
	require.NoError(t, err)

	for _, token := range []string{"first", "rotated"} {
		save("token", token+"\n")
		body, err := trusting.Call(t.Context(), endpoint.Request{Method: http.MethodGet})
		require.NoError(t, err)
		assert.Equal(t, "Bearer "+token, string(body))
	}
	_, err = call(t, endpoint.Config{URL: server.URL}, time.Minute)
	require.ErrorContains(t, err, "certificate")
}

func TestARedirectIsAnErrorAndIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	for _, code := range []int{301, 302, 303, 307, 308} {
		_, err := call(t, endpoint.Config{URL: serve(t, http.RedirectHandler(elsewhere, code).ServeHTTP)}, time.Minute)
		require.ErrorContains(t, err, "redirects are not followed")
	}
}

func TestAnswersAreBoundedInSizeAndTime(t *testing.T) {
	_, err := call(t, endpoint.Config{URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := bytes.Repeat([]byte("x"), 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	})}, time.Minute)
	require.ErrorContains(t, err, "more than 32 MiB")

	stalling := endpoint.Config{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})}
	_, err = call(t, stalling, 50*time.Millisecond)
	require.ErrorContains(t, err, "did not answer within 50ms")

	server, err := endpoint.New(stalling, "", time.Minute)
	require.NoError(t, err)
	require.NoError(t, server.Probe(t.Context()), "a probe needs only the status")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, server.Probe(ctx), context.Canceled)
}

func TestNoErrorHoldsASecret(t *testing.T) {
	t.Setenv("TOKEN", "SECRET-token")
	echo := func(r *http.Request) string { return r.RequestURI + r.Header.Get("Authorization") }
	for name, handler := range map[string]http.HandlerFunc{
		"echoing":  func(w http.ResponseWriter, r *http.Request) { http.Error(w, echo(r), http.StatusUnauthorized) },
		"dropping": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"not HTTP": func(w http.ResponseWriter, r *http.Request) {
			connection, _, _ := w.(http.Hijacker).Hijack()
			defer connection.Close()
			fmt.Fprintf(connection, "%s\r\n", echo(r))
		},
	} {
		config := endpoint.Config{URL: serve(t, handler) + "/SECRET-path/?z=SECRET%2Fkey&a=1", Token: secret.Source{Env: "TOKEN"}}
		_, err := call(t, config, time.Minute)
		require.ErrorContains(t, err, "127.0.0.1", name)
		assert.NotContains(t, err.Error(), "SECRET", name)
		if refusal, ok := errors.AsType[*endpoint.StatusError](err); ok {
			assert.NotContains(t, refusal.Body, "SECRET", name)
		}
	}
}

func TestABadConfigIsRefusedWithoutQuotingItsURL(t *testing.T) {
	for want, config := range map[string]endpoint.Config{
		"url must be":              {URL: "http://me:SECRET@127.0.0.1:port"},
		"starts with http://":      {URL: "127.0.0.1/SECRET"},
		"keep one":                 {URL: "http://me:SECRET@127.0.0.1", Token: secret.Source{Env: "PATH"}},
		"REFIT_UNSET is empty":     {URL: "http://127.0.0.1", Token: secret.Source{Env: "REFIT_UNSET"}},
		"caFile needs a url":       {URL: "http://127.0.0.1/SECRET", CAFile: "ca.pem"},
		"no such file":             {URL: "https://127.0.0.1", CAFile: "ca.pem"},
		"holds no PEM certificate": {URL: "https://127.0.0.1", CAFile: "endpoint.go"},
	} {
		_, err := endpoint.New(config, ".", time.Minute)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "SECRET")
	}
}
