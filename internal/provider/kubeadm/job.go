package kubeadm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/refit-project/refit/internal/provider"
	"github.com/refit-project/refit/internal/ssh"
	"github.com/refit-project/refit/internal/upgrade"
)

// work is a job on a host. The host runs it at most once, however often it is asked to.
type work struct {
	provider.Job
	// name is a noun phrase for people.
	name string
	// steps is the file in scripts/ to run, and verb is what it passes to `kubeadm upgrade`, if anything.
	steps, verb string
	// mayStart is asked before the job starts, and never once it has.
	mayStart func(context.Context) error
}

// id names the job's folder on the host.
func (w work) id() string {
	sum := sha256.Sum256([]byte(w.UpgradeID + "\n" + w.Turn))
	return fmt.Sprintf("%s-%s-%x", w.Version, strings.TrimSuffix(w.steps, ".sh"), sum[:6])
}

// applyOnly are the flags of `kubeadm upgrade apply` that `kubeadm upgrade node` rejects.
var applyOnly = []string{"--allow-experimental-upgrades", "--allow-release-candidate-upgrades", "--force", "-f", "--print-config", "--yes", "-y"}

func (w work) command(flags []string) []string {
	if w.verb == verbApply {
		return append([]string{"kubeadm", "upgrade", verbApply, w.Version.String(), "--yes"}, flags...)
	}
	return slices.DeleteFunc(append([]string{"kubeadm", "upgrade", verbNode}, flags...), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.Contains(applyOnly, name)
	})
}

// advance starts the job unless the host has had it, and waits a few seconds for its end. It returns words that
// complete "waiting for ...", or "" once the job has succeeded. Its only errors are Failures.
func (p *Provider) advance(ctx context.Context, w work) (string, error) {
	state, output, err := p.look(ctx, w, "")
	if err == nil && state == "absent" {
		if err := w.mayStart(ctx); upgrade.IsFailure(err) {
			return "", err
		} else if err != nil {
			return fmt.Sprintf("a look at the cluster, before %s starts (%s)", w.name, err), nil
		}
		p.log.Info("starting a job", zap.String("node", w.Node), zap.String("job", w.id()))
		state, output, err = p.look(ctx, w, p.stepsOf(w))
	}
	if errors.Is(err, ssh.ErrHostKey) {
		return "", upgrade.Failf(upgrade.UpdateFailed, "reaching %s: %s", w.Node, err)
	}
	if err != nil { // a host that is shutting down or booting can fail in any way
		return fmt.Sprintf("%s to answer (%s)", w.Node, err), nil
	}

	switch state {
	case "exited 0", "rebooted":
		return "", nil
	case "running":
		return fmt.Sprintf("%s to finish on %s", w.name, w.Node), nil
	case "busy":
		return fmt.Sprintf("an earlier job to finish on %s", w.Node), nil
	case "rebooting":
		return w.Node + " to reboot (its boot id has not changed)", nil
	case "interrupted":
		state = "was cut short by a restart of the host"
	case "lost":
		state = "was killed before it finished"
	default:
		state = strings.Replace(state, "exited", "exited with", 1)
	}
	return "", upgrade.Failf(upgrade.UpdateFailed, "%s %s. Its output is in /var/lib/refit/jobs/%s/output on %s, and ends:\n%s",
		w.name, state, w.id(), w.Node, strings.ToValidUTF8(strings.TrimSpace(output), "?"))
}

// look starts the job if it is given the steps. See scripts/job.sh for the states.
func (p *Provider) look(ctx context.Context, w work, steps string) (state, output string, err error) {
	var s script
	s.set("id", w.id())
	s.set("steps", steps)
	s.include("host.sh", "job.sh")
	answer, err := p.run(ctx, w.Job, &s)
	state, output, _ = strings.Cut(answer, "\n")
	return state, output, err
}

func (p *Provider) stepsOf(w work) string {
	var s script
	s.WriteString("set -eu\n")
	for _, variable := range [][2]string{
		{"REFIT_CLUSTER", w.Cluster}, {"REFIT_UPGRADE_ID", w.UpgradeID}, {"REFIT_VERSION", w.Version.String()},
		{"REFIT_NODE", w.Node}, {"REFIT_NODE_IP", w.NodeIP}, {"REFIT_PROVIDER_ID", w.ProviderID},
		{"REFIT_POOL", w.Pool}, {"REFIT_ROLE", string(w.Role)},
	} {
		s.set("export "+variable[0], variable[1])
	}
	s.set("verb", w.verb)
	s.set("reboot", fmt.Sprint(p.config.Reboot))
	s.define("kubeadm_upgrade", w.command(p.config.Flags)...)
	s.include("host.sh")
	if p.config.Install == nil {
		s.include("apt.sh", "dnf.sh", "packages.sh")
	} else {
		s.define("install_packages", p.config.Install...)
	}
	s.include("steps.sh", w.steps)
	return s.String()
}
