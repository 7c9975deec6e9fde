//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/refit-project/refit/test/sandbox"
)

const specimenName = "specimen"

// app is a Deployment with what belongs to it, and one of its pods.
type app struct {
	Deployment appsv1.Deployment
	ReplicaSet appsv1.ReplicaSet
	Budget     policyv1.PodDisruptionBudget
	Pod        corev1.Pod
}

// growSpecimen has the real control plane run an app, and then removes it. Copies of it have the defaults, managed
// fields and statuses that Kubernetes gave it, so the controllers find nothing in them to correct.
func (r *bench) growSpecimen() app {
	ctx, all := r.B.Context(), metav1.ListOptions{}
	deployment := sandbox.Deployment(specimenName, planReplicas)
	addWeight(&deployment.Spec.Template)
	r.AddNodes(sandbox.Node{Name: specimenName})
	r.Run(deployment, sandbox.BudgetMaxUnavailable(specimenName, "25%"))

	apps, core, policy, namespace := r.Client.AppsV1(), r.Client.CoreV1(), r.Client.PolicyV1(), deployment.Namespace
	deployments, err := apps.Deployments(namespace).List(ctx, all)
	r.Must(err)
	sets, err := apps.ReplicaSets(namespace).List(ctx, all)
	r.Must(err)
	budgets, err := policy.PodDisruptionBudgets(namespace).List(ctx, all)
	r.Must(err)
	pods, err := core.Pods(namespace).List(ctx, all)
	r.Must(err)
	r.B.Logf("each pod is %d bytes in etcd", pods.Items[0].Size())

	r.Must(policy.PodDisruptionBudgets(namespace).Delete(ctx, specimenName, metav1.DeleteOptions{}))
	r.Must(apps.Deployments(namespace).Delete(ctx, specimenName, metav1.DeleteOptions{}))
	r.Await("the specimen's pods to go", func() bool {
		left, err := core.Pods(namespace).List(ctx, all)
		return err == nil && len(left.Items) == 0
	})
	r.Must(r.RemoveNode(ctx, specimenName))
	return app{deployments.Items[0], sets.Items[0], budgets.Items[0], pods.Items[0]}
}

// copyOf renames the specimen, and puts a pod of it on each host.
func (r *bench) copyOf(specimen app, namespace, name string, hosts []string) []sandbox.Object {
	text, err := json.Marshal(specimen)
	r.Must(err)
	renames := []string{specimenName, name, `"namespace":"default"`, fmt.Sprintf(`"namespace":%q`, namespace)}
	for _, object := range []sandbox.Object{&specimen.Deployment, &specimen.ReplicaSet, &specimen.Budget} {
		renames = append(renames, string(object.GetUID()), string(uuid.NewUUID()))
	}
	var renamed app
	r.Must(json.Unmarshal([]byte(strings.NewReplacer(renames...).Replace(string(text))), &renamed))

	objects := []sandbox.Object{&renamed.Deployment, &renamed.ReplicaSet, &renamed.Budget}
	for i, host := range hosts {
		pod := renamed.Pod
		pod.Name, pod.UID, pod.Spec.NodeName = fmt.Sprintf("%s%05d", pod.GenerateName, i), uuid.NewUUID(), host
		objects = append(objects, &pod)
	}
	return objects
}

// addWeight makes a pod like a real service's: a sidecar, settings, probes, volumes and the usual labels.
func addWeight(pod *corev1.PodTemplateSpec) {
	for _, key := range []string{"name", "instance", "component", "part-of"} {
		pod.Labels["app.kubernetes.io/"+key] = specimenName
	}
	pod.Annotations["checksum/config"] = strings.Repeat("0123456789abcdef", 4)
	pod.Annotations["prometheus.io/scrape"] = "true"
	pod.Spec.ServiceAccountName = "default"
	pod.Spec.Volumes = []corev1.Volume{
		{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: specimenName},
		}}},
		{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: specimenName}}},
		{Name: "api-access", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}},
		}}},
	}
	pod.Spec.Containers = []corev1.Container{container("app", 8080, 15, pod.Spec.Volumes), container("proxy", 9090, 5, pod.Spec.Volumes)}
}

func container(name string, port int32, settings int, volumes []corev1.Volume) corev1.Container {
	probe := &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(port)}}}
	c := corev1.Container{
		Name: name, Image: "sandbox.invalid/platform/" + name + ":1.2.3",
		Ports:          []corev1.ContainerPort{{Name: name, ContainerPort: port}},
		ReadinessProbe: probe, LivenessProbe: probe,
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("25m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
		}},
	}
	for i := range settings {
		c.Env = append(c.Env, corev1.EnvVar{Name: fmt.Sprint("SERVICE_SETTING_", i), Value: fmt.Sprintf("https://backend-%d.sandbox.invalid:8443", i)})
	}
	for _, volume := range volumes {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/var/run/" + volume.Name, ReadOnly: true})
	}
	return c
}
