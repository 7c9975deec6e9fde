package kubeadm

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"iter"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/refit-project/refit/internal/engine/survey"
	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/transport/ssh"
	"github.com/refit-project/refit/internal/upgrade"
)

const (
	// scriptTimeout is how soon a connection that has silently died is given up.
	scriptTimeout = time.Minute
	// fetchTimeout is that for a script which waits on a repository or a registry.
	fetchTimeout  = 4 * time.Minute
	parallelHosts = 32
	// answerMark sets a script's answer apart from whatever the login shell prints.
	answerMark = "--- refit ---"
)

//go:embed scripts
var scripts embed.FS

// host is a node that this provider answers for.
type host struct {
	upgrade.Job
	machine upgrade.Machine
	// nodeBootID is the kubelet's word, and is empty unless the node is healthy.
	nodeBootID string
}

func (h host) isMember() bool { return h.Role == upgrade.ControlPlane }

// hosts leaves out the nodes that are ignored, or that another provider replaces.
func (p *Provider) hosts(ctx context.Context, run upgrade.Run) (upgrade.Inventory, []host, error) {
	inv, nodes, err := p.cluster.Machines(ctx, run)
	if err != nil {
		return inv, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var hosts []host
	for i := range nodes {
		h := host{Job: survey.JobFor(run, &nodes[i]), machine: inv.Machines[i]}
		h.Version = cmp.Or(h.machine.To, h.Version)
		if h.machine.Ignored || h.machine.ID != "" || h.machine.Terminating {
			continue
		}
		if h.machine.Health == upgrade.Healthy {
			h.nodeBootID = nodes[i].Status.NodeInfo.BootID
		}
		if h.isMember() {
			p.members[h.Node] = h
		}
		hosts = append(hosts, h)
	}
	return inv, hosts, nil
}

// script is shell text. Values enter it only through set and define, which quote them.
type script struct{ strings.Builder }

func (s *script) set(name, value string) { fmt.Fprintf(s, "%s=%s\n", name, ssh.Quote(value)) }

func (s *script) setTarget(target upgrade.Version) {
	s.set("export REFIT_VERSION", target.String())
	s.set("minor", target.MajorMinor())
	s.set("retired", retiredBy(target))
}

// define makes a function that runs a command, with the function's arguments added.
func (s *script) define(name string, command ...string) {
	fmt.Fprintf(s, "%s() {", name)
	for _, word := range command {
		s.WriteString(" " + ssh.Quote(word))
	}
	s.WriteString(` "$@"; }` + "\n")
}

func (s *script) include(files ...string) {
	for _, file := range files {
		text, err := scripts.ReadFile("scripts/" + file)
		if err != nil {
			panic(err) // the files are compiled in
		}
		s.Write(text)
	}
}

func (s *script) setNeeds(n needs) {
	s.set("with_packages", fmt.Sprint(n.packages))
	s.set("images", strings.Join(n.images, " "))
}

// run runs a script as root, and returns what it prints.
func (p *Provider) run(ctx context.Context, on upgrade.Job, s *script) (string, error) {
	return p.runFor(ctx, scriptTimeout, on, s)
}

func (p *Provider) runFor(ctx context.Context, timeout time.Duration, on upgrade.Job, s *script) (string, error) {
	to := ssh.Host{Name: on.Node, IP: on.NodeIP, Address: p.config.Addresses[on.Node]}
	user, err := p.ssh.User(to)
	if err != nil {
		return "", err
	}
	shell := "sh -s"
	if *cmp.Or(p.config.Sudo, new(user != "root")) {
		shell = "sudo -n sh -s"
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The braces make the shell read it all first, so a script that is cut short does nothing.
	output, err := p.ssh.Run(ctx, to, shell, fmt.Sprintf("{\nset -eu\necho %s\n%s\n} </dev/null\n", ssh.Quote(answerMark), s))
	_, answer, marked := strings.Cut(output, answerMark+"\n")
	if err == nil && !marked {
		err = fmt.Errorf("the login does not run `%s`: it may have a forced command", shell)
	}
	return answer, err
}

// answers splits each line that a script printed into its first word and the rest.
func answers(output string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for line := range strings.Lines(output) {
			if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); !yield(key, value) {
				return
			}
		}
	}
}

// inParallel visits the numbers below count.
func inParallel(count int, visit func(int)) {
	var group errgroup.Group
	group.SetLimit(parallelHosts)
	for i := range count {
		group.Go(func() error {
			return provider.Guard(func() error {
				visit(i)
				return nil
			})
		})
	}
	if err := group.Wait(); err != nil {
		panic(err) // a visit's own, now in a goroutine that the caller guards
	}
}
