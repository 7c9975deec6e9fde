//go:build linux

package metal

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"
)

// The depot serves the same at both addresses. Hosts take packages from the first and images from the second.
const (
	SecureURL = "https://" + labIP
	PlainURL  = "http://" + labIP + ":8080"
)

// Depot is the apt repositories, and a registry that can only be read.
type Depot struct {
	// Key is a keyring with the repositories' signing key. ExpiredKey has that key as it was before its renewal.
	Key, ExpiredKey string

	lab          *Lab
	certificates []byte
	tls          *tls.Config

	mu       sync.Mutex
	server   *http.Server
	withheld map[string]bool
	requests []Request
}

// Request is one that the depot has answered.
type Request struct {
	// At is when it came.
	At time.Time
	// From is the client's IP.
	From, Method, Path string
	Status             int
}

func newDepot(l *Lab) *Depot {
	l.t.Helper()
	certificates, key, err := cert.GenerateSelfSignedCertKey(labIP, nil, []string{Registry})
	require.NoError(l.t, err)
	pair, err := tls.X509KeyPair(certificates, key)
	require.NoError(l.t, err)
	d := &Depot{
		Key: l.read("current.gpg"), ExpiredKey: l.read("expired.gpg"),
		lab: l, certificates: certificates, tls: &tls.Config{Certificates: []tls.Certificate{pair}},
	}
	d.Restore()
	l.t.Cleanup(d.GoOffline)
	return d
}

// WithholdImage makes the registry answer 404 for one tag, as in "coredns:v1.12.1", or for all, as in "coredns".
func (d *Depot) WithholdImage(name string) { d.withhold("image " + name) }

// WithholdPackage takes a package out of its repository's index, as if it had never been published.
func (d *Depot) WithholdPackage(name, version string) {
	d.withhold("package " + name + " " + release(version))
}

// WithholdRepository makes the repository of a minor, such as v1.34, or of a version's minor, answer 404.
func (d *Depot) WithholdRepository(version string) { d.withhold(repository(version)) }

// GoOffline cuts the depot's connections, and refuses new ones.
func (d *Depot) GoOffline() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.server != nil {
		_ = d.server.Close() // only its listeners can fail to close
		d.server = nil
	}
}

// Restore brings the depot online, with nothing withheld.
func (d *Depot) Restore() {
	d.lab.t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.withheld = map[string]bool{}
	if d.server != nil {
		return
	}
	server := &http.Server{Handler: http.HandlerFunc(d.serve), ErrorLog: log.New(io.Discard, "", 0)}
	for _, listener := range []net.Listener{d.lab.listen("8080"), tls.NewListener(d.lab.listen("443"), d.tls)} {
		go func() { _ = server.Serve(listener) }() // until it is closed
	}
	d.server = server
}

// Requests lists what the depot has answered, in the order in which the answers ended.
func (d *Depot) Requests() []Request {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.requests)
}

func (d *Depot) withhold(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.withheld[key] = true
}

func (d *Depot) withholds(key string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.withheld[key]
}

func (d *Depot) serve(w http.ResponseWriter, r *http.Request) {
	from, _, _ := net.SplitHostPort(r.RemoteAddr) // the server wrote it
	request := Request{At: time.Now(), From: from, Method: r.Method, Path: path.Clean(r.URL.Path)}
	answer := &statusWriter{w, http.StatusOK}
	switch {
	case request.Path == "/v2": // a client's test that this is a registry
	case strings.HasPrefix(request.Path, "/v2/"):
		d.serveImage(answer, r, request.Path)
	default:
		d.serveRepository(answer, r, request.Path)
	}
	request.Status = answer.status
	d.mu.Lock()
	defer d.mu.Unlock()
	d.requests = append(d.requests, request)
}

// serveImage answers /v2/.../NAME/manifests/TAG-OR-DIGEST and /v2/.../NAME/blobs/DIGEST.
func (d *Depot) serveImage(w http.ResponseWriter, r *http.Request, at string) {
	name, kind, digest := path.Base(path.Dir(path.Dir(at))), path.Base(path.Dir(at)), path.Base(at)
	if !strings.HasPrefix(digest, "sha256:") {
		digest = d.resolve(name, digest)
	}
	if digest == "" {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_, _ = io.WriteString(w, `{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}`) // the client may have gone
		return
	}
	w.Header().Set("Docker-Content-Digest", digest)
	if kind == "manifests" {
		w.Header().Set("Content-Type", manifestType)
	}
	http.ServeFile(w, r, filepath.Join(d.lab.parts.Images, digest))
}

// resolve returns the digest of an image's manifest, or "".
func (d *Depot) resolve(name, tag string) string {
	if d.withholds("image "+name) || d.withholds("image "+name+":"+tag) {
		return ""
	}
	for _, link := range []string{name + ":" + tag, name} {
		if digest, err := os.Readlink(filepath.Join(d.lab.parts.Images, link)); err == nil {
			return digest
		}
	}
	return ""
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// listen opens a port on the lab's address, until the test ends.
func (l *Lab) listen(port string) net.Listener {
	l.t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", net.JoinHostPort(labIP, port))
	require.NoError(l.t, err)
	l.t.Cleanup(func() { _ = listener.Close() }) // its server may have closed it
	return listener
}
