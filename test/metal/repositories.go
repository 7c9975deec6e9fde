//go:build linux

package metal

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// CRIORepository is the path of an empty repository, whose name has a minor in it as Kubernetes's have.
const CRIORepository = "/addons:/cri-o:/stable:/v1.33/deb/"

// repository is the path that upstream gives to the repository of a version's minor.
func repository(version string) string {
	major, rest, _ := strings.Cut(release(version), ".")
	minor, _, _ := strings.Cut(rest, ".")
	return fmt.Sprintf("/core:/stable:/v%s.%s/deb/", major, minor)
}

// serveRepository makes and signs an index each time that it is asked for, so that it can leave out what is withheld.
func (d *Depot) serveRepository(w http.ResponseWriter, r *http.Request, at string) {
	base, name, _ := strings.Cut(at, "/deb/")
	base += "/deb/"
	i := slices.IndexFunc(versions[:], func(version string) bool { return repository(version) == base })
	if d.withholds(base) || i < 0 && base != CRIORepository {
		http.NotFound(w, r)
		return
	}
	var (
		index, text string
		err         error
	)
	if i >= 0 {
		index, err = d.index(i)
	}
	switch {
	case err != nil:
	case name == "Packages":
		text = index
	case name == "InRelease":
		text, err = shell(d.lab.dir, `printf %s "$1" | gpg --homedir gpg --batch --clearsign`, fmt.Sprintf(
			"Date: %s\nSHA256:\n %x %d Packages\n", time.Now().UTC().Format(time.RFC1123), sha256.Sum256([]byte(index)), len(index)))
	case name == "Release.key":
		http.ServeFile(w, r, filepath.Join(d.lab.dir, name))
		return
	case strings.Contains(index, "Filename: "+name+"\n"):
		http.ServeFile(w, r, filepath.Join(d.lab.parts.Packages[i], name))
		return
	default:
		http.NotFound(w, r)
		return
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, text) // the client may have gone
}

// index is the file Packages for versions[i].
func (d *Depot) index(i int) (string, error) {
	whole, err := os.ReadFile(filepath.Join(d.lab.parts.Packages[i], "Packages"))
	entries := slices.DeleteFunc(strings.SplitAfter(string(whole), "\n\n"), func(entry string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(entry, "Package: "), "\n")
		return d.withholds("package " + name + " " + release(versions[i]))
	})
	return strings.Join(entries, ""), err
}
