package precheck

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-project/refit/internal/kube"
)

// operator is a controller that keeps a disruption budget shut on purpose, so that it decides when a pod goes.
type operator struct {
	name string
	// group is the API group of whatever owns its budgets or their pods.
	group string
	// label is on its pods or its budgets. An empty value matches any.
	label kube.Label
	// serviceAccount finds pods that have no label of their own.
	serviceAccount string
	// cluster is the label that the instances of one database share, if the operator opens its budget only by failing over.
	cluster string
}

var operators = []operator{
	{name: "Rook", group: "ceph.rook.io", label: kube.Label{Key: "app", Value: "rook-ceph-osd"}},
	{name: "Longhorn", group: "longhorn.io", label: kube.Label{Key: "longhorn.io/component"}, serviceAccount: "longhorn-service-account"},
	{name: "CloudNativePG", group: "postgresql.cnpg.io", label: kube.Label{Key: "cnpg.io/cluster"}, cluster: "cnpg.io/cluster"},
	{name: "Strimzi", group: "kafka.strimzi.io", label: kube.Label{Key: "strimzi.io/cluster"}},
	{name: "Zalando's Postgres operator", group: "acid.zalan.do", label: kube.Label{Key: "spilo-role"}, cluster: "cluster-name"},
	{name: "KubeVirt", group: "kubevirt.io", label: kube.Label{Key: "kubevirt.io/created-by"}},
	{name: "Elastic's operator", group: "elasticsearch.k8s.elastic.co", label: kube.Label{Key: "elasticsearch.k8s.elastic.co/cluster-name"}},
}

// operatorOf names the operator behind a budget and one of its pods, or returns nil.
func operatorOf(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) *operator {
	for _, o := range operators {
		if o.marks(budget) || o.marks(pod) || o.serviceAccount != "" && o.serviceAccount == pod.Spec.ServiceAccountName {
			return &o
		}
	}
	return nil
}

func (o operator) hasNoStandby(pod *corev1.Pod, index kube.PodIndex) bool {
	name, labelled := pod.Labels[o.cluster]
	isOther := func(other *corev1.Pod) bool { return other != pod && kube.LongRunning(other) }
	return labelled && !slices.ContainsFunc(index.Matching(pod.Namespace, labels.SelectorFromValidatedSet(labels.Set{o.cluster: name})), isOther)
}

func (o operator) marks(object metav1.Object) bool {
	if value, present := object.GetLabels()[o.label.Key]; present && (o.label.Value == "" || o.label.Value == value) {
		return true
	}
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return strings.HasPrefix(owner.APIVersion, o.group+"/")
	})
}
