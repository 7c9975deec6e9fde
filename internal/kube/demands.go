package kube

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/kube/feed"
)

// demandsUnwatched is how long a list of workloads or volumes serves, under a role that may not watch them.
const demandsUnwatched = 10 * time.Second

// Demand is what a workload or a volume asks of a node's labels.
type Demand struct {
	// Either Workload or Volume is set.
	Workload Workload
	Volume   string
	Spec     *corev1.PodSpec
}

func (d Demand) String() string {
	if d.Volume != "" {
		return "pv/" + d.Volume
	}
	return d.Workload.String()
}

// Selecting is the pods, workloads and volumes whose required node affinity names the label.
func Selecting(key string) feed.Topic { return feed.Topic("selecting " + key) }

// SpreadingBy is the pods and workloads that must spread over the label's values.
func SpreadingBy(key string) feed.Topic { return feed.Topic("spreading by " + key) }

func demandTopics(spec *corev1.PodSpec) (topics []feed.Topic) {
	for key := range spec.NodeSelector {
		topics = append(topics, Selecting(key))
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			for _, requirement := range term.MatchExpressions {
				topics = append(topics, Selecting(requirement.Key))
			}
		}
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			topics = append(topics, SpreadingBy(constraint.TopologyKey))
		}
	}
	return topics
}

// demandFeeds start only once a node has lost a label, as every successor has its predecessor's name.
type demandFeeds struct {
	daemonSets   templateFeed[appsv1.DaemonSet, *appsv1.DaemonSet]
	deployments  templateFeed[appsv1.Deployment, *appsv1.Deployment]
	statefulSets templateFeed[appsv1.StatefulSet, *appsv1.StatefulSet]
	volumes      *feed.Feed[*corev1.PersistentVolume]
}

func newDemandFeeds(board *feed.Board) demandFeeds {
	return demandFeeds{
		daemonSets:   newTemplateFeed(board, KindDaemonSet, func(d *appsv1.DaemonSet) *corev1.PodSpec { return &d.Spec.Template.Spec }),
		deployments:  newTemplateFeed(board, KindDeployment, func(d *appsv1.Deployment) *corev1.PodSpec { return &d.Spec.Template.Spec }),
		statefulSets: newTemplateFeed(board, KindStatefulSet, func(s *appsv1.StatefulSet) *corev1.PodSpec { return &s.Spec.Template.Spec }),
		volumes: feed.New(feed.Kind[*corev1.PersistentVolume]{
			API: coreAPI, Resource: "persistentvolumes", Unwatched: demandsUnwatched,
			Trim: func(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
				return &corev1.PersistentVolume{ObjectMeta: nameOnly(volume), Spec: corev1.PersistentVolumeSpec{NodeAffinity: volume.Spec.NodeAffinity}}
			},
			Topics: func(volume *corev1.PersistentVolume) []feed.Topic { return demandTopics(specOfVolume(volume)) },
		}, board),
	}
}

func (f demandFeeds) stop() {
	f.daemonSets.Stop()
	f.deployments.Stop()
	f.statefulSets.Stop()
	f.volumes.Stop()
}

func specOfVolume(volume *corev1.PersistentVolume) *corev1.PodSpec {
	required := ptr.Deref(volume.Spec.NodeAffinity, corev1.VolumeNodeAffinity{}).Required
	return &corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}}
}

func nameOnly(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}
}

type pointerTo[T any] interface {
	*T
	feed.Object
}

// templateFeed keeps of one kind of workload only where its pods may go.
type templateFeed[T any, P pointerTo[T]] struct {
	*feed.Feed[P]
	kind   string
	specOf func(P) *corev1.PodSpec
}

func newTemplateFeed[T any, P pointerTo[T]](board *feed.Board, kind string, specOf func(P) *corev1.PodSpec) templateFeed[T, P] {
	return templateFeed[T, P]{kind: kind, specOf: specOf, Feed: feed.New(feed.Kind[P]{
		API:      func(client kubernetes.Interface) rest.Interface { return client.AppsV1().RESTClient() },
		Resource: kind + "s", Unwatched: demandsUnwatched,
		Trim: func(workload P) P {
			trimmed, spec := P(new(T)), specOf(workload)
			trimmed.SetNamespace(workload.GetNamespace())
			trimmed.SetName(workload.GetName())
			trimmed.SetResourceVersion(workload.GetResourceVersion())
			*specOf(trimmed) = corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, TopologySpreadConstraints: spec.TopologySpreadConstraints}
			return trimmed
		},
		Topics: func(workload P) []feed.Topic { return demandTopics(specOf(workload)) },
	}, board)}
}

func (f templateFeed[T, P]) demands(ctx context.Context, dial feed.Dial, topic feed.Topic) (demands []Demand, err error) {
	workloads, err := f.Read(ctx, dial)
	if err != nil {
		return nil, err
	}
	for _, workload := range inNameOrder(workloads.In(topic)) {
		demands = append(demands, Demand{Workload: Workload{f.kind, workload.GetNamespace(), workload.GetName()}, Spec: f.specOf(workload)})
	}
	return demands, nil
}

// WorkloadDemands reads a topic's templates as well as its pods. A DaemonSet's pod is deleted as soon as its node loses
// the label that it selects on, and a workload that is scaled to zero has no pod to ask.
func (v *View) WorkloadDemands(ctx context.Context, topic feed.Topic) (demands []Demand, err error) {
	pods, err := v.Pods(ctx, topic)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if !Finished(pod) {
			demands = append(demands, Demand{Workload: WorkloadOf(pod), Spec: &pod.Spec})
		}
	}
	daemonSets, errDaemonSets := v.demands.daemonSets.demands(ctx, v.dial, topic)
	deployments, errDeployments := v.demands.deployments.demands(ctx, v.dial, topic)
	statefulSets, errStatefulSets := v.demands.statefulSets.demands(ctx, v.dial, topic)
	return slices.Concat(demands, daemonSets, deployments, statefulSets), cmp.Or(errDaemonSets, errDeployments, errStatefulSets)
}

// VolumeDemands are those of the volumes that select on the label.
func (v *View) VolumeDemands(ctx context.Context, key string) (demands []Demand, err error) {
	volumes, err := v.demands.volumes.Read(ctx, v.dial)
	if err != nil {
		return nil, err
	}
	for _, volume := range inNameOrder(volumes.In(Selecting(key))) {
		demands = append(demands, Demand{Volume: volume.Name, Spec: specOfVolume(volume)})
	}
	return demands, nil
}
