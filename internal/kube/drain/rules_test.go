package drain_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/kube/drain"
	"github.com/refit-project/refit/internal/upgrade"
	"github.com/refit-project/refit/test/sandbox"
)

func TestOnlyScratchEmptyDirsPassByDefault(t *testing.T) {
	rules, err := drain.NewRules(upgrade.DrainPolicy{Force: true, ScratchVolumes: upgrade.Patterns{"default/tmp-*", "other/*"}})
	require.NoError(t, err)
	const listed = kube.SafeToEvict + "-local-volumes"

	for name, c := range map[string]struct {
		volumes     []string
		medium      corev1.StorageMedium
		annotations map[string]string
		refused     bool
	}{
		"on disk":                  {volumes: []string{"data"}, refused: true},
		"in memory":                {volumes: []string{"data"}, medium: corev1.StorageMediumMemory},
		"in huge pages":            {volumes: []string{"data"}, medium: "HugePages-2Mi"},
		"sidecars'":                {volumes: []string{"istio-data", "opentelemetry-auto-instrumentation-java"}},
		"a sidecar's and its own":  {volumes: []string{"istio-data", "data"}, refused: true},
		"allowed in the config":    {volumes: []string{"tmp-files"}},
		"safe to evict":            {volumes: []string{"data"}, annotations: map[string]string{kube.SafeToEvict: "true"}},
		"not safe to evict":        {volumes: []string{"data"}, annotations: map[string]string{kube.SafeToEvict: "false"}, refused: true},
		"all listed as safe":       {volumes: []string{"a", "b"}, annotations: map[string]string{listed: "a, b"}},
		"only some listed as safe": {volumes: []string{"a", "b"}, annotations: map[string]string{listed: "a"}, refused: true},
	} {
		pod := sandbox.Pod("app", "w1")
		pod.Annotations = c.annotations
		for _, volume := range c.volumes {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: c.medium}}})
		}
		_, refused := rules.Refuse(pod, false)
		assert.Equal(t, c.refused, refused, name)
	}
}

func TestAnEmptyDirIsScratchByWhereItIsMountedOrByItsAddOn(t *testing.T) {
	rules, err := drain.NewRules(upgrade.DrainPolicy{Force: true})
	require.NoError(t, err)
	refuse := func(app, volume string, mounts ...string) (drain.Refusal, bool) {
		pod := sandbox.Pod("app", "w1")
		pod.Labels["app.kubernetes.io/name"] = app
		pod.Spec.Volumes = []corev1.Volume{{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		for _, mount := range mounts {
			pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: mount})
		}
		return rules.Refuse(pod, false)
	}
	for mount, data := range map[string]bool{
		"/tmp": false, "/tmp/": false, "/var/tmp": false, "/var/run/serving-cert": false, "/var/cache/nginx": false, "/home/app/.cache": false,
		"/var/lib/csi/sockets/pluginproxy/": false, "/tmp/kafka-logs": true, "/runner": true, "/run/../data": true, "/data": true,
	} {
		_, refused := refuse("app", "volume", mount)
		assert.Equal(t, data, refused, mount)
	}
	_, refused := refuse("app", "volume", "/tmp", "/data")
	assert.True(t, refused, "one of its mounts may hold data")
	_, refused = refuse("argocd-repo-server", "plugins", "/home/argocd/cmp-server/plugins")
	assert.False(t, refused)
	_, refused = refuse("jenkins", "plugins", "/var/jenkins_home/plugins")
	assert.True(t, refused, "another application's volume of that name")

	refusal, _ := refuse("grafana", "storage", "/var/lib/grafana")
	assert.Equal(t, "keeps data in an emptyDir (storage at /var/lib/grafana)", refusal.Reason)
	assert.Contains(t, refusal.Remedy, `drain: {scratchVolumes: ["default/storage"]}`)
}

func TestASelectorThatIsUnreadableOrMatchesEverythingIsRefused(t *testing.T) {
	for selector, says := range map[string]string{"app in (": "reading the selector", " ": "every pod"} {
		_, err := drain.NewRules(upgrade.DrainPolicy{WaitFor: upgrade.WaitFor{Selectors: []string{selector}}})
		assert.ErrorContains(t, err, says)
	}
}

func TestNoPodIsEvictedUntilTheOptionsAllowThemAll(t *testing.T) {
	finished := sandbox.Pod("finished", "w1")
	finished.Annotations[sandbox.Finishes] = "true"
	mirror := sandbox.Pod("mirror", "w1")
	mirror.Annotations[corev1.MirrorPodAnnotationKey] = "hash"
	s := newScene(t, onW1("web", 1), onW1("cache", 1, withEmptyDir), sandbox.Pod("bare", "w1"), finished, mirror, sandbox.DaemonSet("agent"))

	why := s.cordon("w1").fails()
	assert.Regexp(t, `^pod default/bare has no controller.*--drain-force\); pod default/cache-\S+ keeps data in an emptyDir[^;]*--delete-emptydir-data\)$`, why)

	s.policy.Drain.Force = true
	assert.Regexp(t, `^pod default/cache-[^;]*$`, s.cordon("w1").fails())

	s.policy.Drain.DeleteEmptyDirData, s.policy.Drain.IgnoreDaemonSets = true, false
	assert.Regexp(t, `^pod default/agent-\S+ belongs to a DaemonSet[^;]*$`, s.cordon("w1").fails())
	assert.Empty(t, s.Record().PodsRemoved)

	s.policy.Drain.IgnoreDaemonSets = true
	s.cordon("w1").finishes()
	assert.ElementsMatch(t, []string{"agent", "mirror"}, s.appsOn("w1"))
}

func TestAPodWhoseDaemonSetIsGoneNeedsForce(t *testing.T) {
	pod := sandbox.Pod("agent", "w1")
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "gone", Controller: new(true)}}
	for _, force := range []bool{false, true} {
		rules, err := drain.NewRules(upgrade.DrainPolicy{IgnoreDaemonSets: true, Force: force})
		require.NoError(t, err)
		_, refused := rules.Refuse(pod, true)
		assert.Equal(t, !force, refused)
	}
}

func TestWhereFailureIsWaivedEveryPodThatMayGoIsEvictedFirst(t *testing.T) {
	s := newScene(t, onW1("aaa", 1), sandbox.BudgetMinAvailable("aaa", "0"), onW1("web", 1), onW1("cache", 1, withEmptyDir), onW1("batch", 1))
	s.addSecondBudget("aaa")
	s.policy.FailOnDrainError = false
	s.policy.Drain.WaitFor.Selectors = []string{"app=batch"}

	d := s.cordon("w1")
	d.waitsFor("more than one disruption budget selects it: aaa, second")
	assert.ElementsMatch(t, []string{"aaa", "batch", "cache"}, s.appsOn("w1"))

	s.must(s.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Delete(t.Context(), "second", metav1.DeleteOptions{}))
	assert.Regexp(t, `^pod default/batch-\S+ has not finished; pod default/cache-\S+ keeps data`, d.fails())
	assert.ElementsMatch(t, []string{"batch", "cache"}, s.appsOn("w1"))
}
