//go:build bench

package bench

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/test/cloud"
	"github.com/refit-project/refit/test/rig"
	"github.com/refit-project/refit/test/sandbox"
)

const driver = "disk.example.com"

// BenchmarkScaleLoaded is Scale with pods and volumes. It is smaller, since the scheduler and AWS's emulator share the cores.
func BenchmarkScaleLoaded(b *testing.B) {
	b.Run("updated", func(b *testing.B) { compareSizes(b, cmp.Or(*nodesFlag, 1000), updateLoadedNodes) })
	b.Run("replaced", func(b *testing.B) { compareSizes(b, cmp.Or(*nodesFlag, 100), replaceLoadedNodes) })
}

func updateLoadedNodes(b *testing.B, nodes int) costPerNode {
	r := newBench(b)
	r.AddNodes(rig.Workers("w", "", nodes)...)
	r.load(nodes)
	r.start()
	r.awaitQuiet()
	run := r.upgrade("--max-unavailable", "10%")
	r.upgradedAll(nodes, max(1, nodes/10))
	return r.costOf(run, nodes)
}

func replaceLoadedNodes(b *testing.B, nodes int) costPerNode {
	r := newBench(b)
	account := cloud.NewAccount(b, cloud.StartMoto(b))
	account.Bridge(r.Cluster)
	account.AddCluster(rig.Name).AddGroup(cloud.Group{Name: "nodes", Desired: nodes, Template: account.AddTemplate(account.AddImage(cloud.Image{}))})
	account.SetParameter("/image", account.AddImage(cloud.Image{Version: sandbox.NewVersion}))
	r.load(nodes)
	r.Start(rig.Config{Env: append(cloud.Environment(account.URL), "GOGC="), Cluster: "provider: {autoScaling: {image: {parameter: /image}}}"})
	r.awaitQuiet()
	run := r.upgrade("--max-unavailable", "10%")
	assert.Empty(b, r.Outdated(), "nodes still on the old version")
	r.LeftNothing()
	b.ReportMetric(float64(len(account.Calls()))/float64(nodes), "AWS-calls/node")
	return r.costOf(run, nodes)
}

// load gives each ten nodes an app of twenty pods under a budget, and one of five that share a volume.
func (r *bench) load(nodes int) {
	r.attachVolumes()
	var objects []sandbox.Object
	for i := range max(1, nodes/10) {
		web, store := sandbox.Deployment(fmt.Sprint("web", i), 20), sandbox.Deployment(fmt.Sprint("store", i), 5)
		store.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: store.Name},
		}}}
		size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
		objects = append(objects, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: store.Name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes, ClaimRef: &corev1.ObjectReference{Namespace: store.Namespace, Name: store.Name},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: store.Name}},
		}}, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: store.Namespace, Name: store.Name}, Spec: corev1.PersistentVolumeClaimSpec{
			VolumeName: store.Name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size},
		}}, store, web, sandbox.BudgetMaxUnavailable(web.Name, "25%"))
	}
	r.Run(objects...)
}

// attachVolumes stands in for the attach-detach controller: each pod has its volume attached while it is on a node.
func (r *bench) attachVolumes() {
	ctx, stop := context.WithCancel(context.Background())
	attachments, attached := r.Client.StorageV1().VolumeAttachments(), map[types.UID]bool{}
	attach := func(object any) {
		if pod := object.(*corev1.Pod); pod.Spec.NodeName != "" && len(kube.Claims(pod)) > 0 && !attached[pod.UID] {
			_, err := attachments.Create(ctx, &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: storagev1.VolumeAttachmentSpec{
				Attacher: driver, NodeName: pod.Spec.NodeName, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &kube.Claims(pod)[0]},
			}}, metav1.CreateOptions{})
			attached[pod.UID] = ctx.Err() == nil && assert.NoError(r.B, err)
		}
	}
	pods := informers.NewSharedInformerFactory(r.Client, 0).Core().V1().Pods().Informer()
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: attach, UpdateFunc: func(_, object any) { attach(object) },
		DeleteFunc: func(object any) {
			if pod, known := object.(*corev1.Pod); known && attached[pod.UID] {
				_ = attachments.Delete(ctx, pod.Name, metav1.DeleteOptions{}) // a drain would say that it waits for it
			}
		},
	})
	r.Must(err)
	var running sync.WaitGroup
	running.Go(func() { pods.RunWithContext(ctx) })
	r.B.Cleanup(func() {
		stop()
		running.Wait()
	})
}
