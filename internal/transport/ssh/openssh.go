package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/kevinburke/ssh_config"
)

const defaultConfigFile = "~/.ssh/config"

// openSSH is the operator's config for ssh. The zero value has no settings.
type openSSH struct{ file *ssh_config.Config }

// readOpenSSH takes an empty path, or a default one that is absent, for an empty file.
func readOpenSSH(path string, isDefault bool) (openSSH, error) {
	text, err := os.ReadFile(path)
	if path == "" || isDefault && errors.Is(err, fs.ErrNotExist) {
		return openSSH{}, nil
	}
	if err != nil {
		return openSSH{}, fmt.Errorf("reading configFile: %w", err)
	}
	// The library splits a line's patterns only at spaces.
	file, err := ssh_config.Decode(strings.NewReader(strings.ReplaceAll(strings.TrimPrefix(string(text), byteOrderMark), "\t", " ")))
	if err != nil {
		return openSSH{}, fmt.Errorf("reading %s: %w; name another file in configFile, or none", path, err)
	}
	return openSSH{file}, nil
}

// get finds a keyword for a host that goes by several names, and says by which. A block for any of them wins over `Host *`.
func (o openSSH) get(keyword string, names []string) (value, name string) {
	if o.file == nil {
		return "", ""
	}
	const noHost = " "
	general, _ := o.file.Get(noHost, keyword) // it fails only for a config that it did not parse itself
	for _, name := range names {
		if value, _ := o.file.Get(name, keyword); value != general {
			return value, name
		}
	}
	return general, names[0]
}

func (o openSSH) value(keyword string, names []string) string {
	value, _ := o.get(keyword, names)
	return value
}

// hostName is "" if the file gives none.
func (o openSSH) hostName(names []string) string {
	value, name := o.get("HostName", names)
	return strings.NewReplacer("%h", name, "%%", "%").Replace(value)
}

// identityFiles are in the order in which to try them.
func (o openSSH) identityFiles(names []string, host, user string) (paths []string) {
	home, _ := os.UserHomeDir() // without one, such a file is not found
	if o.file != nil {
		for _, name := range names {
			more, _ := o.file.GetAll(name, "IdentityFile")
			paths = append(paths, more...)
		}
	}
	if len(paths) == 0 {
		paths = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}
	}
	tokens := strings.NewReplacer("~/", home+"/", "%d", home, "%h", host, "%n", names[0], "%r", user, "%%", "%")
	for i := range paths {
		paths[i] = tokens.Replace(paths[i])
	}
	return paths
}

// jumps lists the hosts of ProxyJump, each as [user@]host[:port].
func (o openSSH) jumps(names []string) []string {
	chain := strings.ReplaceAll(cmp.Or(o.value("ProxyJump", names), "none"), "ssh://", "")
	return slices.DeleteFunc(strings.Split(chain, ","), func(jump string) bool { return strings.EqualFold(jump, "none") })
}
