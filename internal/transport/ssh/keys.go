package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

var errNoKey = errors.New("there is no key: set keyFile or an IdentityFile, or start the worker with an agent at SSH_AUTH_SOCK")

// keyring says where a login's keys are. They are read at each connection, so that a change needs no restart.
type keyring struct {
	// keyFile is from refit's own config, and is then the only key.
	keyFile string
	// identities may be missing, or have a passphrase. The agent may then hold the key or certificate whose .pub is beside one.
	identities     []string
	identitiesOnly bool
}

// signers can sign for as long as ctx lasts. The identities come first, because sshd allows only six tries.
func (k keyring) signers(ctx context.Context) (keys []ssh.Signer, _ error) {
	if k.keyFile != "" {
		key, err := readKey(k.keyFile)
		return []ssh.Signer{key}, err
	}
	held, agentErr := agentKeys(ctx)
	add := func(key ssh.Signer) {
		if !slices.ContainsFunc(keys, signsFor(key.PublicKey())) {
			keys = append(keys, key)
		}
	}
	for _, path := range k.identities {
		if key, err := readKey(path); err == nil {
			add(key)
		}
		for _, beside := range []string{"-cert.pub", ".pub"} {
			if i := slices.IndexFunc(held, signsFor(readPublicKey(path+beside))); i >= 0 {
				add(held[i])
			}
		}
	}
	if !k.identitiesOnly || len(keys) == 0 {
		for _, key := range held {
			add(key)
		}
	}
	if len(keys) == 0 {
		return nil, cmp.Or(agentErr, errNoKey)
	}
	return keys, nil
}

func signsFor(public ssh.PublicKey) func(ssh.Signer) bool {
	return func(key ssh.Signer) bool {
		return public != nil && bytes.Equal(key.PublicKey().Marshal(), public.Marshal())
	}
}

// readPublicKey returns nil if there is none.
func readPublicKey(path string) ssh.PublicKey {
	text, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(text)
	return key
}

func agentKeys(ctx context.Context) ([]ssh.Signer, error) {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("reaching the SSH agent: %w", err)
	}
	closeWith(ctx, conn)
	keys, err := agent.NewClient(conn).Signers()
	if err != nil {
		return nil, fmt.Errorf("asking the SSH agent for its keys: %w", err)
	}
	return keys, nil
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
