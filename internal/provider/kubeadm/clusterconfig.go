package kubeadm

import (
	"context"
	"encoding/json"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// hostsToAsk bounds the search for a host that can answer for the whole cluster.
const hostsToAsk = 3

// clusterConfig is what kubeadm keeps in its ConfigMaps, as YAML. It is empty if no host could read them. It may hold secrets.
type clusterConfig struct{ cluster, kubelet string }

// readClusterConfig goes through a host, whose credentials allow it whatever the worker's role is.
func (p *Provider) readClusterConfig(ctx context.Context, hosts []inspected) (config clusterConfig) {
	for _, h := range firstToAsk(hosts) {
		var s script
		s.include("host.sh")
		s.WriteString("make_scratch\n")
		s.include("configmaps.sh")
		var list corev1.ConfigMapList
		if output, err := p.run(ctx, h.Job, &s); err == nil && json.Unmarshal([]byte(output), &list) == nil && len(list.Items) == 2 {
			return clusterConfig{cluster: list.Items[0].Data["ClusterConfiguration"], kubelet: list.Items[1].Data["kubelet"]}
		}
	}
	return config
}

func firstToAsk(hosts []inspected) []inspected {
	return membersFirst(hosts)[:min(len(hosts), hostsToAsk)]
}

func membersFirst(hosts []inspected) []inspected {
	return slices.Concat(upgrade.Where(hosts, inspected.isMember), upgrade.Where(hosts, func(h inspected) bool { return !h.isMember() }))
}

func (c clusterConfig) allowsCgroupV1() bool {
	var kubelet struct {
		FailCgroupV1 *bool `yaml:"failCgroupV1"`
	}
	return yaml.Unmarshal([]byte(c.kubelet), &kubelet) == nil && kubelet.FailCgroupV1 != nil && !*kubelet.FailCgroupV1
}
