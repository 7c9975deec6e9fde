package karpenter

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/upgrade"
)

const (
	apiVersion     = "karpenter.sh/v1"
	nodePools      = apiVersion + "/nodepools"
	nodeClaims     = apiVersion + "/nodeclaims"
	ec2NodeClasses = "karpenter.k8s.aws/v1/ec2nodeclasses"

	labelPool     = "karpenter.sh/nodepool"
	autoModeGroup = "eks.amazonaws.com"

	// markHold is on a NodePool that has refit's budget. Its value is the id of the run that relies on it, if any does.
	markHold = "refit.dev/hold"
	// markHoldFor has the version that the control plane is going to meanwhile.
	markHoldFor = "refit.dev/hold-for"
	// markSuccessor, and the end of a successor's name, is on its NodePool until that has passed its gates. Its value is the
	// predecessor's id. Karpenter would copy a mark on a new NodeClaim to its Node.
	markSuccessor = "refit.dev/successor-"
	// markDone is on a successor's NodeClaim from then on, with the run's id.
	markDone = "refit.dev/done"
)

type classRef struct{ Group, Kind, Name string }

type nodePool struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		// Budgets are written back as they were read.
		Disruption struct{ Budgets []json.RawMessage }
		Limits     corev1.ResourceList
		Replicas   *int
		Template   struct {
			Metadata metav1.ObjectMeta
			Spec     json.RawMessage
		}
	}

	template claimSpec
	// class is empty unless it is an EC2NodeClass.
	class  nodeClass
	claims []*nodeClaim
}

type claimSpec struct {
	NodeClassRef                        classRef
	Requirements                        []requirement
	ExpireAfter, TerminationGracePeriod string
}

type nodeClass struct {
	Spec   struct{ AMISelectorTerms []struct{ Alias string } }
	Status struct{ AMIs []ami }
}

type ami struct{ ID, Name string }

// minorInName finds it in the names of EKS's own images, as in amazon-eks-node-al2023-x86_64-standard-1.34-v20251023.
var minorInName = regexp.MustCompile(`-(1\.\d\d)-`)

type nodeClaim struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              claimSpec
	Status            struct {
		ProviderID, NodeName, ImageID string
		Capacity                      corev1.ResourceList
		Conditions                    []metav1.Condition
	}
}

// instanceID is the end of a provider id, such as an EC2 instance's id.
func instanceID(providerID string) string {
	if providerID == "" {
		return ""
	}
	return path.Base(providerID)
}

// id is empty until the machine has been launched.
func (c *nodeClaim) id() string { return instanceID(c.Status.ProviderID) }

func (c *nodeClaim) leaving() bool { return c.DeletionTimestamp != nil }

func (c *nodeClaim) is(condition string) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, condition)
}

// lacks completes "waiting for ...", with Karpenter's own reason.
func (c *nodeClaim) lacks(condition string) string {
	words := fmt.Sprintf("the NodeClaim %s to be %s", c.Name, strings.ToLower(condition))
	if found := meta.FindStatusCondition(c.Status.Conditions, condition); found != nil && found.Message != "" {
		words += " (" + found.Message + ")"
	}
	return words
}

func (p *nodePool) object() string { return "nodepool/" + p.Name }

func (p *nodePool) claim(is func(*nodeClaim) bool) *nodeClaim {
	if i := slices.IndexFunc(p.claims, is); i >= 0 {
		return p.claims[i]
	}
	return nil
}

// live are those that have been launched, and are not on their way out.
func (p *nodePool) live() []*nodeClaim {
	return upgrade.Where(p.claims, func(c *nodeClaim) bool { return c.id() != "" && !c.leaving() })
}

func (p *nodePool) launches(image string) bool {
	return slices.ContainsFunc(p.class.Status.AMIs, func(a ami) bool { return a.ID == image })
}

// outdated does not wait for Karpenter, which may take minutes to find a drift.
func (p *nodePool) outdated(c *nodeClaim) bool {
	return c.is("Drifted") || p.hasOldImage(c)
}

func (p *nodePool) hasOldImage(c *nodeClaim) bool {
	return len(p.class.Status.AMIs) > 0 && c.Status.ImageID != "" && !p.launches(c.Status.ImageID)
}

// launchesFor reports whether the class has images of the version, for which those machines wait. Where their names do
// not say, the sign is that it has come to launch something else.
func (p *nodePool) launchesFor(version upgrade.Version, behind []*nodeClaim) bool {
	for _, image := range p.class.Status.AMIs {
		if found := minorInName.FindStringSubmatch(image.Name); found != nil {
			return found[1] == version.MajorMinor()
		}
	}
	return slices.ContainsFunc(behind, func(c *nodeClaim) bool { return !p.launches(c.Status.ImageID) && p.outdated(c) })
}

// alias is empty for a class that names its images in another way, and so does not follow the control plane.
func (p *nodePool) alias() (alias string) {
	for _, term := range p.class.Spec.AMISelectorTerms {
		alias = cmp.Or(alias, term.Alias)
	}
	return alias
}

// suffixFor ends the name of an instance's successor, so that asking twice makes one.
func suffixFor(id string) string { return fmt.Sprintf("%.5x", sha256.Sum256([]byte(id))) }

func (p *nodePool) successorName(id string) string { return p.Name + "-" + suffixFor(id) }

func (p *nodePool) wantsSuccessor(id string) bool {
	return p.Annotations[markSuccessor+suffixFor(id)] != ""
}

func (p *nodePool) successorOf(id string) *nodeClaim {
	return p.claim(func(c *nodeClaim) bool { return c.Name == p.successorName(id) })
}

// replacing lists the instances that have a successor which has yet to pass its gates.
func (p *nodePool) replacing() (ids []string) {
	for key, id := range p.Annotations {
		if strings.HasPrefix(key, markSuccessor) {
			ids = append(ids, id)
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func (p *nodePool) predecessorOf(c *nodeClaim) string {
	return p.Annotations[markSuccessor+strings.TrimPrefix(c.Name, p.Name+"-")]
}

// overLimit names a resource of which the pool may not have another machine like this one. It counts the NodeClaims,
// since the pool's status is seconds behind them, and has nothing for one that is yet to be launched.
func (p *nodePool) overLimit(like *nodeClaim) string {
	var names []string
	for name, limit := range p.Spec.Limits {
		used := like.has(name)
		for _, c := range p.claims {
			switch {
			case c.leaving():
			case c.id() == "":
				used.Add(like.has(name))
			default:
				used.Add(c.has(name))
			}
		}
		if used.Cmp(limit) > 0 {
			names = append(names, string(name))
		}
	}
	return upgrade.List(names)
}

func (c *nodeClaim) has(name corev1.ResourceName) resource.Quantity {
	if name == "nodes" {
		return resource.MustParse("1")
	}
	return c.Status.Capacity[name].DeepCopy()
}
