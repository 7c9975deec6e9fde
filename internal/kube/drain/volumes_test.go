package drain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/test/sandbox"
)

// addVolume makes a volume and its claim, both of that name. The claim is born bound, because the
// binder takes 15 s to try again when it loses a race.
func (s *scene) addVolume(name string, mode corev1.PersistentVolumeAccessMode) {
	s.t.Helper()
	ctx := s.t.Context()
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{mode}
	s.must(s.Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: name}},
	}}))
	s.await("the volume to be available", func() bool {
		volume, err := s.Client.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
		return err == nil && volume.Status.Phase == corev1.VolumeAvailable
	})
	bound := map[string]string{"pv.kubernetes.io/bind-completed": "yes"}
	s.must(s.Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Annotations: bound},
		Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}))
}

func claiming(name string) func(*corev1.PodTemplateSpec) {
	return mounting(name, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
}

func attachment(volume, node string) sandbox.Object {
	return &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: volume + "-" + node}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: "disk.example.com", NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume},
	}}
}

func TestOnlyTheVolumesOfEvictedPodsAreWaitedFor(t *testing.T) {
	agent := sandbox.DaemonSet("agent")
	claiming("logs")(&agent.Spec.Template)
	claiming("shared")(&agent.Spec.Template)
	s := newScene(t)
	for _, name := range []string{"data", "logs", "shared"} {
		s.addVolume(name, corev1.ReadWriteMany)
		s.must(s.Create(t.Context(), attachment(name, "w1")))
	}
	s.run(attachment("data", "w2"), attachment("stray", "w1"), agent, onW1("db", 1, claiming("data"), claiming("shared")))

	d := s.cordon("w1")
	assert.Equal(t, "volume data to detach", d.waitsFor("to detach"))
	s.must(s.held.GiveBack(t.Context(), "w1", true))
	d = s.cordon("w1")
	assert.Equal(t, "volume data to detach", d.pass(), "also at a second turn, when its pod has long gone")
	s.must(s.Client.StorageV1().VolumeAttachments().Delete(t.Context(), "data-w1", metav1.DeleteOptions{}))
	d.finishes()
}
