package sandbox

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Deployment builds a Deployment. Like every builder here it uses the default namespace, labels pods app=NAME, and
// leaves an empty map for their annotations.
func Deployment(name string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: named(name),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: selecting(name), Template: template(name)},
	}
}

// Singleton builds a Deployment of one pod, which must not run twice and so gets no handoff.
func Singleton(name string) *appsv1.Deployment {
	deployment := Deployment(name, 1)
	deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return deployment
}

// Job builds a Job of one pod, which runs until it is annotated with Finishes.
func Job(name string, retries int32) *batchv1.Job {
	pods := template(name)
	pods.Spec.RestartPolicy = corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: named(name), Spec: batchv1.JobSpec{BackoffLimit: &retries, Template: pods}}
}

// Service builds a Service for the pods of app, named after it.
func Service(app string) *corev1.Service {
	return &corev1.Service{ObjectMeta: named(app), Spec: corev1.ServiceSpec{Selector: selecting(app).MatchLabels, Ports: []corev1.ServicePort{{Port: 443}}}}
}

// Webhook builds a fail-closed webhook on the creation of a resource, which the Service of that name is to answer.
// Nothing does, since the sandbox's pods have no processes.
func Webhook(service, group, resource string) *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: service},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:         service + ".example.com",
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: metav1.NamespaceDefault, Name: service}},
			SideEffects:  new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"v1"}, Resources: []string{resource}},
			}},
		}},
	}
}

// UncalledPodWebhook is a Webhook on pods with a condition that no request meets, so that pods can still be created.
func UncalledPodWebhook(service string) *admissionv1.ValidatingWebhookConfiguration {
	hook := Webhook(service, "", "pods")
	hook.Webhooks[0].MatchConditions = []admissionv1.MatchCondition{{Name: "never", Expression: "false"}}
	return hook
}

// StatefulSet builds a StatefulSet whose pods start in parallel.
func StatefulSet(name string, replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{
		ObjectMeta: named(name),
		Spec: appsv1.StatefulSetSpec{
			Replicas:            &replicas,
			Selector:            selecting(name),
			Template:            template(name),
			ServiceName:         name,
			PodManagementPolicy: appsv1.ParallelPodManagement,
		},
	}
}

// DaemonSet builds a DaemonSet that tolerates every taint, as node agents do.
func DaemonSet(name string) *appsv1.DaemonSet {
	pods := template(name)
	pods.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return &appsv1.DaemonSet{ObjectMeta: named(name), Spec: appsv1.DaemonSetSpec{Selector: selecting(name), Template: pods}}
}

// Pod builds a pod with no owner, bound to node. An empty node leaves the choice to the scheduler.
func Pod(name, node string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: named(name), Spec: template(name).Spec}
	pod.Spec.NodeName = node
	return pod
}

// BudgetMinAvailable builds a PodDisruptionBudget for the pods of app, named after it. The amount is like "1" or "50%".
func BudgetMinAvailable(app, amount string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: named(app),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selecting(app), MinAvailable: new(intstr.Parse(amount))},
	}
}

// BudgetMaxUnavailable is like BudgetMinAvailable.
func BudgetMaxUnavailable(app, amount string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: named(app),
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selecting(app), MaxUnavailable: new(intstr.Parse(amount))},
	}
}

// PinToNode allows pods no other node.
func PinToNode(spec *corev1.PodSpec, node string) {
	spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
}

// PreferNode makes pods land on a node while it is schedulable, and elsewhere once it is not.
func PreferNode(spec *corev1.PodSpec, node string) {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 100,
			Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
			}},
		}},
	}
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        name,
		Namespace:   metav1.NamespaceDefault,
		Labels:      map[string]string{"app": name},
		Annotations: map[string]string{},
	}
}

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func template(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name:  "app",
			Image: "sandbox.invalid/app:1",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse("100m"),
				corev1.ResourceMemory: resource.MustParse("64Mi"),
			}},
		}}},
	}
}
