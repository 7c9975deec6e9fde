package ssh

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// ErrHostKey means that a host did not prove that it is the one in known_hosts.
var ErrHostKey = errors.New("the host's key is not trusted")

type knownHosts struct {
	path   string
	lines  []string
	verify ssh.HostKeyCallback
}

func readKnownHosts(path string) (k knownHosts, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return k, fmt.Errorf("reading knownHosts: %w", err)
	}
	if strings.HasPrefix(string(text), byteOrderMark) {
		return k, fmt.Errorf("%s starts with a byte-order mark, which hides its first host: save it without one", path)
	}
	k.path, k.lines = path, strings.Split(string(text), "\n")
	if k.verify, err = knownhosts.New(path); err != nil {
		return k, fmt.Errorf("reading knownHosts: %w", err)
	}
	return k, nil
}

func (k knownHosts) check(address string, _ net.Addr, key ssh.PublicKey) error {
	err := k.verify(address, &net.TCPAddr{}, key)
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](err); ok && len(mismatch.Want) > 0 {
		return fmt.Errorf("%w: it shows %s, which is not the key at %s:%d", ErrHostKey, ssh.FingerprintSHA256(key), k.path, mismatch.Want[0].Line)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrHostKey, err)
	}
	return nil
}

// algorithms puts first those for which the host has a known key. A host has several keys and shows the one that
// the client prefers, so any other order would make a known host look like an impostor.
func (k knownHosts) algorithms(address string) ([]string, error) {
	// The library lists a host's keys only in the error for a wrong one.
	wrong, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, err
	}
	known, _ := errors.AsType[*knownhosts.KeyError](k.verify(address, &net.TCPAddr{}, wrong))
	if known == nil || len(known.Want) == 0 {
		return nil, fmt.Errorf("%w: %s has no line for %s", ErrHostKey, k.path, knownhosts.Normalize(address))
	}
	var preferred, others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		if slices.ContainsFunc(known.Want, func(key knownhosts.KnownKey) bool { return k.vouchesFor(key, algorithm) }) {
			preferred = append(preferred, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(preferred, others...), nil
}

func (k knownHosts) vouchesFor(key knownhosts.KnownKey, algorithm string) bool {
	switch {
	case key.Line <= len(k.lines) && strings.HasPrefix(strings.TrimSpace(k.lines[key.Line-1]), "@cert-authority"):
		return strings.Contains(algorithm, "-cert-")
	case key.Key.Type() == ssh.KeyAlgoRSA:
		return algorithm == ssh.KeyAlgoRSASHA256 || algorithm == ssh.KeyAlgoRSASHA512
	}
	return algorithm == key.Key.Type()
}
