package ssh

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/refit-project/refit/internal/config/configpath"
)

const byteOrderMark = "\ufeff"

var hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// Config says how to log in. Nothing is read from ~/.ssh/config.
type Config struct {
	User string `yaml:"user"`
	// Port is 22 if it is not given. An address may name its own.
	Port uint16 `yaml:"port"`
	// KeyFile is a private key without a passphrase. With none, the agent at SSH_AUTH_SOCK is asked.
	KeyFile string `yaml:"keyFile"`
	// KnownHosts is ~/.ssh/known_hosts if it is not given.
	KnownHosts string `yaml:"knownHosts"`
	Jump       *Jump  `yaml:"jump"`
}

// Jump is a host through which all others are reached. Its user and key default to theirs.
type Jump struct {
	Address string `yaml:"address"`
	User    string `yaml:"user"`
	KeyFile string `yaml:"keyFile"`
}

// login is who to be on a host. Its files are read at each connection, so that a change needs no restart.
type login struct{ user, keyFile, agent string }

// New checks the config and the files that it names. Relative paths start in dir.
func New(config Config, dir string) (*Client, error) {
	c := &Client{port: cmp.Or(config.Port, 22), jumping: make(chan struct{}, jumpHandshakes)}
	var err error
	if c.login, err = newLogin(config.User, config.KeyFile, dir); err != nil {
		return nil, err
	}
	if c.knownHosts, err = configpath.Resolve(dir, cmp.Or(config.KnownHosts, "~/.ssh/known_hosts")); err != nil {
		return nil, err
	}
	if _, err := readKnownHosts(c.knownHosts); err != nil {
		return nil, err
	}
	if jump := config.Jump; jump != nil {
		if c.jump, err = withPort(jump.Address, 22); err != nil {
			return nil, fmt.Errorf("jump.address: %w", err)
		}
		if c.jumpLogin, err = newLogin(cmp.Or(jump.User, config.User), cmp.Or(jump.KeyFile, config.KeyFile), dir); err != nil {
			return nil, fmt.Errorf("jump: %w", err)
		}
	}
	return c, nil
}

func newLogin(user, keyFile, dir string) (l login, err error) {
	l = login{user: user, agent: os.Getenv("SSH_AUTH_SOCK")}
	switch {
	case user == "":
		return l, errors.New("user is missing: it is the account to log in to")
	case keyFile == "" && l.agent == "":
		return l, errors.New("there is no key: set keyFile, or start the worker with an agent at SSH_AUTH_SOCK")
	case keyFile == "":
		return l, nil
	}
	if l.keyFile, err = configpath.Resolve(dir, keyFile); err == nil {
		_, err = readKey(l.keyFile)
	}
	return l, err
}

func readKey(path string) (ssh.Signer, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading keyFile: %w", err)
	}
	key, err := ssh.ParsePrivateKey(bytes.TrimPrefix(text, []byte(byteOrderMark)))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, fmt.Errorf("the key %s has a passphrase: add it to an agent, and leave keyFile out", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a private key: %w", path, err)
	}
	return key, nil
}

// CheckAddress accepts a name or an IP address, with or without a port.
func CheckAddress(address string) error {
	_, err := withPort(address, 22)
	return err
}

func withPort(address string, fallback uint16) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host, port = strings.Trim(address, "[]"), strconv.Itoa(int(fallback))
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || net.ParseIP(host) == nil && !hostName.MatchString(host) {
		return "", fmt.Errorf("%q is not an address such as 10.0.0.5, node1.example.com or node1:2222", address)
	}
	return net.JoinHostPort(host, port), nil
}
