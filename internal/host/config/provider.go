package config

import (
	"errors"

	"github.com/refit-project/refit/internal/provider/autoscaling"
	"github.com/refit-project/refit/internal/provider/clusterapi"
	"github.com/refit-project/refit/internal/provider/command"
	"github.com/refit-project/refit/internal/provider/eks"
	"github.com/refit-project/refit/internal/provider/kubeadm"
	"github.com/refit-project/refit/internal/provider/openshift"
)

// Provider says how the cluster's machines are updated. With none, the cluster can only be planned.
type Provider struct {
	// Command updates the nodes that are in no Auto Scaling group.
	Command     *command.Config     `yaml:"command"`
	AutoScaling *autoscaling.Config `yaml:"autoScaling"`
	ClusterAPI  *clusterapi.Config  `yaml:"clusterAPI"`
	Kubeadm     *kubeadm.Config     `yaml:"kubeadm"`
	EKS         *eks.Config         `yaml:"eks"`
	OpenShift   *openshift.Config   `yaml:"openShift"`
}

// Replaces reports whether a provider replaces machines at refit's pace, and so can surge.
func (p Provider) Replaces() bool { return p.AutoScaling != nil || p.ClusterAPI != nil }

func (p Provider) updatesInPlace() bool { return p.Command != nil || p.Kubeadm != nil }

func (p Provider) validate() error {
	switch {
	case p.Command != nil && p.Kubeadm != nil:
		return errors.New("provider: command and kubeadm both update nodes in place; keep one")
	case p.ClusterAPI != nil && p != (Provider{ClusterAPI: p.ClusterAPI}):
		return errors.New("provider: clusterAPI owns every machine, and cannot be combined with another provider")
	case p.OpenShift != nil && p != (Provider{OpenShift: p.OpenShift}):
		return errors.New("provider: openShift owns every machine, and cannot be combined with another provider")
	case p.EKS != nil && p.updatesInPlace():
		return errors.New("provider: eks can be combined only with autoScaling")
	}
	return nil
}
