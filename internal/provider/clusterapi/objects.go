package clusterapi

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

// Cluster API's own labels, annotations and values.
const (
	labelCluster      = "cluster.x-k8s.io/cluster-name"
	labelControlPlane = "cluster.x-k8s.io/control-plane"
	labelTopologyName = "topology.cluster.x-k8s.io/deployment-name"

	annotationNamespace    = "cluster.x-k8s.io/cluster-namespace"
	annotationMachine      = "cluster.x-k8s.io/machine"
	annotationPaused       = "cluster.x-k8s.io/paused"
	annotationNoCreate     = "cluster.x-k8s.io/disable-machine-create"
	annotationDeleteFirst  = "cluster.x-k8s.io/delete-machine"
	annotationClonedFrom   = "cluster.x-k8s.io/cloned-from-name"
	annotationMinSize      = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size"
	annotationMaxSize      = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"
	annotationConcurrency  = "topology.cluster.x-k8s.io/upgrade-concurrency"
	annotationDefer        = "topology.cluster.x-k8s.io/defer-upgrade"
	annotationHoldSequence = "topology.cluster.x-k8s.io/hold-upgrade-sequence"

	onDelete = "OnDelete"
)

// The types below are the fields of v1beta2 that refit reads. Writes go to the whole object, so no other is lost.

type cluster struct {
	object
	Spec struct {
		Paused          bool
		ControlPlaneRef reference
		Topology        *struct {
			Version upgrade.Version
			Workers struct{ MachineDeployments, MachinePools []topologyEntry }
		}
	}
}

type topologyEntry struct {
	Name     string
	Metadata metav1.ObjectMeta
	Replicas *int
}

type reference struct{ APIGroup, Kind, Name string }

// blueprint is the fields of a Machine whose change makes Cluster API replace it.
type blueprint struct {
	Version           upgrade.Version
	InfrastructureRef reference
	FailureDomain     string
	Bootstrap         struct {
		ConfigRef      reference
		DataSecretName string
	}
}

type machineDeployment struct {
	object
	Spec struct {
		Paused   bool
		Replicas int
		Template struct{ Spec blueprint }
		Rollout  struct {
			After    time.Time
			Strategy struct{ Type string }
		}
	}
}

type machineSet struct {
	object
	Spec struct {
		Replicas int
		Template struct{ Spec blueprint }
	}
}

type machinePool struct {
	object
	Spec struct {
		ProviderIDList []string
		Template       struct{ Spec blueprint }
	}
}

type machine struct {
	object
	Spec struct {
		blueprint
		ProviderID string
	}
}

func (m *machine) id() string { return cmp.Or(m.Spec.ProviderID, m.name()) }

// status is what refit reads of any kind's. It has no counters, which lag behind even observedGeneration.
type status struct {
	ObservedGeneration int64
	Conditions         []metav1.Condition
	// NodeRef is a Machine's.
	NodeRef struct{ Name string }
}

func (s status) is(condition string) bool { return meta.IsStatusConditionTrue(s.Conditions, condition) }
