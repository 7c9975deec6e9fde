package precheck

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// operator is a controller that keeps a disruption budget shut on purpose, so that it decides when a pod goes.
type operator struct {
	name string
	// group is the API group of whatever owns its budgets or their pods.
	group string
	// label is on its pods or its budgets. An empty value matches any.
	label label
	// serviceAccount finds pods that have no label of their own.
	serviceAccount string
}

var operators = []operator{
	{name: "Rook", group: "ceph.rook.io", label: label{"app", "rook-ceph-osd"}},
	{name: "Longhorn", group: "longhorn.io", label: label{key: "longhorn.io/component"}, serviceAccount: "longhorn-service-account"},
	{name: "CloudNativePG", group: "postgresql.cnpg.io", label: label{key: "cnpg.io/cluster"}},
	{name: "Strimzi", group: "kafka.strimzi.io", label: label{key: "strimzi.io/cluster"}},
	{name: "Zalando's Postgres operator", group: "acid.zalan.do", label: label{key: "spilo-role"}},
	{name: "KubeVirt", group: "kubevirt.io", label: label{key: "kubevirt.io/created-by"}},
	{name: "Elastic's operator", group: "elasticsearch.k8s.elastic.co", label: label{key: "elasticsearch.k8s.elastic.co/cluster-name"}},
}

// operatorOf names the operator behind a budget and one of its pods, or returns "".
func operatorOf(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) string {
	for _, o := range operators {
		if o.marks(budget) || o.marks(pod) || o.serviceAccount != "" && o.serviceAccount == pod.Spec.ServiceAccountName {
			return o.name
		}
	}
	return ""
}

func (o operator) marks(object metav1.Object) bool {
	if value, present := object.GetLabels()[o.label.key]; present && (o.label.value == "" || o.label.value == value) {
		return true
	}
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return strings.HasPrefix(owner.APIVersion, o.group+"/")
	})
}
