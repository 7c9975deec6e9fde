package hosts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// SigningKey is the one that the repositories serve, and that apt needs.
const SigningKey = "the current key\n"

var (
	repositoryMinor = regexp.MustCompile(`(?m)^[^#\n]*core:/stable:/(v\d+\.\d+)/`)
	packageSpec     = regexp.MustCompile(`^(kube[a-z]+)[=-](\d+\.\d+\.\d+)-\*$`)
)

// serve answers the stand-in.
func (h *Host) serve() {
	t := h.fleet.t
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", h.Path("/control"))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go accept(listener, func(conn net.Conn) {
		var argv []string
		if json.NewDecoder(conn).Decode(&argv) != nil {
			return
		}
		ctx, died := context.WithCancel(t.Context())
		go func() {
			defer died()
			_, _ = io.Copy(io.Discard, conn)
		}()
		var reply struct {
			Output string
			Code   int
		}
		var err error
		if reply.Output, err = h.run(ctx, argv); err != nil {
			reply.Output, reply.Code = err.Error()+"\n", 1
		}
		_ = json.NewEncoder(conn).Encode(reply) // it may have been killed
	})
}

func (h *Host) run(ctx context.Context, argv []string) (string, error) {
	command := strings.Join(argv, " ")
	h.mu.Lock()
	h.commands = append(h.commands, command)
	hook := h.hook
	h.mu.Unlock()
	if hook != nil {
		if err := errors.Join(hook(ctx, command), ctx.Err()); err != nil {
			return "", err
		}
	}
	if command == "systemctl reboot" {
		return "", h.Reboot()
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	is := func(prefix string) bool { return strings.HasPrefix(command, prefix) }
	switch {
	case command == "systemctl daemon-reload", command == "systemctl restart kubelet":
	case command == "kubeadm version -o short":
		return h.packages["kubeadm"] + "\n", nil
	case is("kubeadm upgrade apply "), is("kubeadm upgrade node"):
		return "", h.kubeadmUpgrade(argv[2:])
	case command == "apt-mark showhold":
		return strings.Join(h.held, "\n") + "\n", nil
	case is("apt-mark hold "), is("apt-mark unhold "):
		h.held = slices.DeleteFunc(h.held, func(name string) bool { return slices.Contains(argv[2:], name) })
		if argv[1] == "hold" {
			h.held = append(h.held, slices.Compact(slices.Sorted(slices.Values(argv[2:])))...)
		}
	case command == "apt-get update":
		if h.Read(AptKeyring) != SigningKey {
			return h.rejectKey()
		}
		h.indexed = h.minorIn(AptSource)
	case is("apt-get install -y "):
		return "", h.install(argv, h.indexed, h.held)
	case is("dnf install -y "):
		return "", h.dnfInstall(argv)
	case is("curl ") && strings.HasSuffix(command, "/deb/Release.key"):
		h.Write(argv[slices.Index(argv, "-o")+1], SigningKey)
	default:
		return "", fmt.Errorf("%q is not simulated", command)
	}
	return "", nil
}

// rejectKey only warns, as apt does, if the host has an old index of the repository.
func (h *Host) rejectKey() (string, error) {
	minor := h.minorIn(AptSource)
	warning := "W: GPG error: https://packages.invalid/core:/stable:/" + minor + "/deb  InRelease: The following signatures were invalid: EXPKEYSIG\n"
	if minor == minorOf(h.Version) {
		return warning, nil
	}
	return "", errors.New(warning + "E: The repository is not signed.")
}

func (h *Host) kubeadmUpgrade(args []string) error {
	h.fleet.mu.Lock()
	defer h.fleet.mu.Unlock()
	if args[0] == "apply" {
		if args[1] != h.packages["kubeadm"] || !slices.Contains(args, "--yes") || !h.ControlPlane {
			return errors.New("apply needs a control-plane host, kubeadm's own version and a confirmation")
		}
		h.fleet.configured = args[1]
	}
	if h.ControlPlane {
		h.MoveStaticPods(h.fleet.configured)
	}
	return nil
}

func (h *Host) dnfInstall(argv []string) error {
	lift := map[string]string{"dnf": "--disableexcludes=", "dnf5": "--setopt=disable_excludes="}[h.Manager]
	if !slices.ContainsFunc(argv, func(arg string) bool { return strings.HasPrefix(arg, lift) && strings.HasSuffix(arg, "k8s") }) {
		return errors.New("all matches were filtered out by exclude filtering")
	}
	return h.install(argv, h.minorIn(DNFRepo), nil)
}

func (h *Host) install(argv []string, minor string, held []string) error {
	for _, arg := range argv {
		switch spec := packageSpec.FindStringSubmatch(arg); {
		case spec == nil:
		case minorOf("v"+spec[2]) != minor:
			return fmt.Errorf("version %s of %s was not found", spec[2], spec[1])
		case slices.Contains(held, spec[1]):
			return fmt.Errorf("%s is held", spec[1])
		default:
			h.packages[spec[1]] = "v" + spec[2]
		}
	}
	return nil
}

func (h *Host) minorIn(file string) string {
	if match := repositoryMinor.FindStringSubmatch(h.Read(file)); match != nil {
		return match[1]
	}
	return ""
}

// SetInstalled changes a package behind its manager's back.
func (h *Host) SetInstalled(name, version string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.packages[name] = version
}
