package endpoint

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// shortestSecret keeps parts of a URL such as the 1 in "?v=1" from being cut out of every message.
const shortestSecret = 4

// authorize reads the token afresh, so that a rotated one takes effect.
func (e *Endpoint) authorize(request *http.Request) error {
	if user := e.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if e.token.IsZero() {
		return nil
	}
	token, err := e.token.Read(e.dir)
	if err != nil {
		return fmt.Errorf("reading the token: %w", err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	return nil
}

// redact takes out of a server's words whatever it may have echoed of the request's secrets.
func (e *Endpoint) redact(text string, request *http.Request) string {
	_, credential, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	password, _ := e.url.User.Password()
	secrets := []string{
		credential, password, e.url.User.Username(), e.url.RawQuery,
		strings.Trim(e.url.EscapedPath(), "/"), strings.Trim(e.url.Path, "/"),
	}
	for _, values := range e.url.Query() {
		for _, value := range values {
			secrets = append(secrets, value, url.QueryEscape(value))
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may be part of another
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
