package precheck

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// selectedNode on a claim is the node for which its volume was provisioned.
const selectedNode = "volume.kubernetes.io/selected-node"

type label struct{ key, value string }

// disks says on which nodes' own disks volumes live.
type disks struct {
	nodes []corev1.Node
	// byLabel has each node under its name too, as a field selector gives that.
	byLabel map[label][]string
	// byClaim has the nodes whose pods use a claim, or did until they finished.
	byClaim map[types.NamespacedName][]string
}

func newDisks(nodes []corev1.Node, pods []*corev1.Pod) disks {
	d := disks{nodes, map[label][]string{}, map[types.NamespacedName][]string{}}
	for _, node := range nodes {
		d.byLabel[label{metav1.ObjectNameField, node.Name}] = []string{node.Name}
		for key, value := range node.Labels {
			d.byLabel[label{key, value}] = append(d.byLabel[label{key, value}], node.Name)
		}
	}
	for _, pod := range pods {
		for _, name := range kube.Claims(pod) {
			claim := types.NamespacedName{Namespace: pod.Namespace, Name: name}
			d.byClaim[claim] = append(d.byClaim[claim], pod.Spec.NodeName)
		}
	}
	return d
}

// isPath reports whether the volume is a folder or a device of whichever node its pod runs on.
func isPath(pv *corev1.PersistentVolume) bool { return pv.Spec.HostPath != nil || pv.Spec.Local != nil }

// mayBeLocal needs no index of the nodes, and rules out the volumes that at most a place limits.
func mayBeLocal(pv *corev1.PersistentVolume) bool {
	if isPath(pv) || pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return isPath(pv)
	}
	return slices.ContainsFunc(pv.Spec.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement) bool { return !kube.NamesPlace(r.Key) })
	})
}

// homesOf is not sure of a path that several nodes could have, if neither a pod nor its provisioner says which does.
func (d disks) homesOf(pv *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) (homes []string, sure bool) {
	if homes = d.namedBy(pv); len(homes) == 1 || !isPath(pv) {
		return homes, true
	}
	for i := range d.nodes {
		if reaches(&d.nodes[i], pv) {
			homes = append(homes, d.nodes[i].Name)
		}
	}
	users := d.byClaim[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}]
	used := upgrade.Where(homes, func(node string) bool {
		return slices.Contains(users, node) || claim.Annotations[selectedNode] == node
	})
	if len(used) > 0 {
		return used, true
	}
	return homes, len(homes) == 1
}

// mayHoldOnlyCopy goes by the volume alone, which spares a read of most claims.
func (d disks) mayHoldOnlyCopy(node string, pv *corev1.PersistentVolume) bool {
	if named := d.namedBy(pv); len(named) == 1 {
		return named[0] == node
	}
	return isPath(pv)
}

// namedBy lists the nodes that a volume's affinity names. Drivers have keys of their own, so a value that only one node
// has is taken for its name, unless it is a place's.
func (d disks) namedBy(pv *corev1.PersistentVolume) []string {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return nil
	}
	named := map[string]bool{}
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			for _, value := range requirement.Values {
				if nodes := d.byLabel[label{requirement.Key, value}]; len(nodes) == 1 && requirement.Operator == corev1.NodeSelectorOpIn && !kube.NamesPlace(requirement.Key) {
					named[nodes[0]] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(named))
}

// reaches reports whether a pod on the node could use the volume.
func reaches(node *corev1.Node, pv *corev1.PersistentVolume) bool {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, err := corev1helpers.MatchNodeSelectorTerms(node, pv.Spec.NodeAffinity.Required)
	return matches || err != nil
}
