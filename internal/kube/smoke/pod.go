package smoke

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/refit-project/refit/internal/kube"
)

const (
	container = "smoke-test"
	podPrefix = "refit-smoke-test-"
	// commonPauseImage is the last guess, for a cluster whose nodes list none.
	commonPauseImage = "registry.k8s.io/pause:3.10"
	// nodesToAsk bounds the search for a pause image among other nodes.
	nodesToAsk = 50
	nobody     = 65535
)

var (
	pauseImageName = regexp.MustCompile(`(^|/)(mirrored-)?pause(-[a-z0-9]+)?:[^/]+$`)
	podNames       = regexp.MustCompile(podPrefix + `[0-9a-f]+`)
)

func podName(node string) string {
	sum := sha256.Sum256([]byte(node))
	return fmt.Sprintf("%s%x", podPrefix, sum[:6])
}

// newPod meets Pod Security's "restricted" level. It goes through the scheduler, as a workload's pod would.
func newPod(node, image string, probe *corev1.Probe) *corev1.Pod {
	onNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: podName(node), Labels: map[string]string{kube.LabelSmokeTest: "true"}},
		Spec: corev1.PodSpec{
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{onNode}}},
			}}},
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			Containers: []corev1.Container{{
				Name: container, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, ReadinessProbe: probe,
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), RunAsUser: new(int64(nobody)), AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}

// Lookalike is a pod for a dry run, which admission webhooks select as they do the given one.
func Lookalike(pod *corev1.Pod) *corev1.Pod {
	lookalike := newPod(pod.Spec.NodeName, commonPauseImage, nil)
	lookalike.ObjectMeta = metav1.ObjectMeta{GenerateName: podPrefix, Labels: pod.Labels}
	return lookalike
}

// serviceProbe has the kubelet connect to the one Service that every cluster has, so the image needs no client.
func serviceProbe(ctx context.Context, cluster *kube.Cluster) (*corev1.Probe, error) {
	named := fields.OneTermEqualSelector(metav1.ObjectNameField, "kubernetes").String()
	services, err := cluster.Client.CoreV1().Services(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: named})
	if err != nil {
		return nil, fmt.Errorf("reading the Service default/kubernetes: %w", err)
	}
	if len(services.Items) == 0 {
		return nil, errors.New("the API server has yet to make the Service default/kubernetes")
	}
	spec := services.Items[0].Spec
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Host: spec.ClusterIP, Port: intstr.FromInt32(spec.Ports[0].Port)}},
		PeriodSeconds: 1, TimeoutSeconds: 2,
	}, nil
}

// pauseImage is one that the node has, so that no registry is needed. A Node lists only its 50 largest images, so on a
// busy one the name has to come from another.
func pauseImage(ctx context.Context, cluster *kube.Cluster, node *corev1.Node) (string, error) {
	if image := pauseImageAmong(*node); image != "" {
		return image, nil
	}
	others, err := cluster.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux", Limit: nodesToAsk})
	if err != nil {
		return "", fmt.Errorf("looking for a pause image: %w", err)
	}
	if image := pauseImageAmong(others.Items...); image != "" {
		return image, nil
	}
	return commonPauseImage, nil
}

func pauseImageAmong(nodes ...corev1.Node) string {
	for _, node := range nodes {
		for _, image := range node.Status.Images {
			if i := slices.IndexFunc(image.Names, pauseImageName.MatchString); i >= 0 {
				return image.Names[i]
			}
		}
	}
	return ""
}
