package clusterapi

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// strangerError says that the config does not lead to the workload cluster's Cluster.
type strangerError struct{ error }

func (e strangerError) Unwrap() error { return e.error }

// stranger leaves an error that may pass as it is.
func stranger(err error) error {
	if !upgrade.IsFailure(err) {
		return err
	}
	return strangerError{err}
}

// unlessStranger is for restoring, which also comes before the pre-check. A run that has not commenced leaves
// a stranger alone, so that the pre-check can refuse it.
func unlessStranger(run upgrade.Run, err error) error {
	if !run.Commenced && errors.As(err, &strangerError{}) {
		return nil
	}
	return err
}

// identify makes sure that the Cluster is the workload cluster, whatever has become of either kubeconfig.
func (p *Provider) identify(ctx context.Context, s *snapshot) error {
	pair := [2]string{string(s.cluster.Metadata.UID), s.run.ClusterUID}
	if _, known := p.identified.Load(pair); known && s.run.ClusterUID != "" {
		return nil
	}
	nodes, err := p.nodes(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(nodes, s.owns) {
		return upgrade.Failf(upgrade.BadRequest, "the Cluster %s/%s is another cluster: none of its machines is a node of %s",
			p.config.Namespace, p.config.Cluster, s.run.Cluster)
	}
	p.identified.Store(pair, true)
	return nil
}

// owns needs both sides to agree, because neither names nor provider ids are unique across sites.
func (s *snapshot) owns(node corev1.Node) bool {
	if node.Annotations[labelCluster] != s.config.Cluster || node.Annotations[annotationNamespace] != s.config.Namespace {
		return false
	}
	return s.poolOf(node) != nil || slices.ContainsFunc(s.machines, func(m *machine) bool {
		return m.id() == node.Spec.ProviderID && m.name() == node.Annotations[annotationMachine]
	})
}
