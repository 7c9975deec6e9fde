package kubeadm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/refit-project/refit/internal/upgrade"
)

// etcdAccess is how a control-plane host stands to etcd.
type etcdAccess string

const (
	etcdAnswers etcdAccess = "answers"
	// etcdExternal means that the host has no member of its own.
	etcdExternal etcdAccess = "external"
	// etcdUnaskable means that it lacks curl or the client certificate, or that etcd's gateway is off.
	etcdUnaskable etcdAccess = "unaskable"
)

// etcdStatus is what scripts/etcd-status.sh reports.
type etcdStatus struct {
	access  etcdAccess
	members []etcdMember
	// health has the members' answers, by client URL.
	health map[string]etcdHealth
	// snapshots are the paths of the host's folders. needsMiB is set if it has no room for another.
	snapshots []string
	needsMiB  string
}

// etcdMember is etcd's own message.
type etcdMember struct {
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
	IsLearner  bool     `json:"isLearner"`
}

type etcdHealth struct {
	Health string `json:"health"`
	Reason string `json:"reason"`
}

// etcdOn changes nothing on the host.
func (p *Provider) etcdOn(ctx context.Context, h host) (etcdStatus, error) {
	var s script
	s.include("host.sh", "etcd.sh", "etcd-status.sh")
	output, err := p.run(ctx, h.Job, &s)
	if err != nil {
		return etcdStatus{}, err
	}
	return readEtcdStatus(output)
}

func readEtcdStatus(output string) (etcdStatus, error) {
	status := etcdStatus{health: map[string]etcdHealth{}}
	for key, value := range answers(output) {
		switch key {
		case "etcd":
			status.access = etcdAccess(value)
		case "snapshot":
			status.snapshots = append(status.snapshots, value)
		case "needs":
			status.needsMiB = value
		case "members":
			var list struct{ Members []etcdMember }
			if err := json.Unmarshal([]byte(value), &list); err != nil {
				return status, fmt.Errorf("reading etcd's member list: %w", err)
			}
			status.members = list.Members
		case "health":
			address, answer, _ := strings.Cut(value, " ")
			var health etcdHealth
			_ = json.Unmarshal([]byte(answer), &health) // anything else is no sign of health
			status.health[address] = health
		}
	}
	return status, nil
}

// Faults implements provider.Etcd. One host asks for all, and a run that touches no control-plane node asks none.
func (p *Provider) Faults(ctx context.Context, run upgrade.Run) (faults []upgrade.Fault, err error) {
	inv, hosts, err := p.hosts(ctx, run)
	hosts = upgrade.Where(hosts, host.isMember)
	if err != nil || !slices.ContainsFunc(hosts, func(h host) bool { return run.Filter.Selects(h.machine) }) {
		return nil, err
	}
	for _, h := range hosts {
		switch status, err := p.etcdOn(ctx, h); {
		case err != nil:
			faults = append(faults, upgrade.Fault{Node: h.Node, Text: fmt.Sprintf("etcd cannot be asked from %s (%s)", h.Node, err)})
		case status.access == etcdAnswers:
			return status.faults(inv, hosts), nil
		case status.access == etcdExternal:
			return nil, nil
		case status.access != etcdUnaskable:
			faults = append(faults, upgrade.Fault{Node: h.Node, Text: "etcd does not answer on " + h.Node})
		}
	}
	return faults, ctx.Err()
}

func (s etcdStatus) faults(inv upgrade.Inventory, hosts []host) (faults []upgrade.Fault) {
	for _, m := range s.members {
		var health etcdHealth
		if len(m.ClientURLs) > 0 {
			health = s.health[m.ClientURLs[0]]
		}
		var problem string
		switch {
		case m.IsLearner:
			problem = "is a learner, and has no vote"
		case m.Name == "":
			problem = "was added, and has never started"
		case health.Health == "":
			problem = "does not answer"
		case health.Health != "true":
			problem = fmt.Sprintf("is unhealthy (%s)", cmp.Or(health.Reason, "it does not say why"))
		default:
			continue
		}
		name := cmp.Or(m.Name, "at "+strings.Join(m.PeerURLs, ","))
		faults = append(faults, upgrade.Fault{Node: m.node(inv, hosts), Text: fmt.Sprintf("the etcd member %s %s", name, problem)})
	}
	return faults
}

// node is "" for a member that is on none of the cluster's nodes.
func (m etcdMember) node(inv upgrade.Inventory, hosts []host) string {
	if slices.ContainsFunc(inv.Machines, func(machine upgrade.Machine) bool { return machine.Name == m.Name }) {
		return m.Name
	}
	for _, h := range hosts {
		for _, address := range m.PeerURLs {
			if peer, err := url.Parse(address); err == nil && m.Name != "" && peer.Hostname() == h.NodeIP {
				return h.Node
			}
		}
	}
	return ""
}
