package sandbox

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pod annotations that steer the kubelet. They can be changed on a live pod.
const (
	// StartDelay is a duration, such as "2s", for which a bound pod stays Pending.
	StartDelay = "sandbox.test/start-delay"
	// StopDelay is a duration for which a deleted pod stays Terminating, whatever its grace period.
	StopDelay = "sandbox.test/stop-delay"
	// NeverReady, when "true", keeps a pod Running with Ready=False.
	NeverReady = "sandbox.test/never-ready"
	// Finishes, when "true", makes a pod Succeeded.
	Finishes = "sandbox.test/finishes"
)

// syncPod does a kubelet's next step for a pod, or says how long it is until that step.
func (f *fleet) syncPod(ctx context.Context, uid types.UID) (time.Duration, error) {
	pod := f.pods.get(uid)
	if pod == nil {
		return 0, nil
	}
	f.mu.Lock()
	k, clock := f.kubelets[pod.Spec.NodeName], f.clocks[uid]
	f.mu.Unlock()
	if k == nil {
		return 0, nil
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	if k.stopped || k.staticPodsWait && isMirror(pod) {
		return 0, nil
	}

	if pod.DeletionTimestamp != nil {
		if wait := delay(pod, StopDelay) - time.Since(clock.deleted); wait > 0 {
			return wait, nil
		}
		return 0, f.stopPod(ctx, k, pod)
	}
	if podFinished(pod) {
		return 0, nil
	}
	if wait := delay(pod, StartDelay) - time.Since(clock.bound); wait > 0 && pod.Status.Phase == corev1.PodPending {
		return wait, nil
	}
	if pod.Annotations[Finishes] == "true" {
		return 0, f.reportPod(ctx, k, pod, corev1.PodSucceeded, false)
	}
	return 0, f.reportPod(ctx, k, pod, corev1.PodRunning, pod.Annotations[NeverReady] != "true" && k.allowsReady(pod))
}

// delay reads a missing or malformed annotation as no delay.
func delay(pod *corev1.Pod, annotation string) time.Duration {
	d, _ := time.ParseDuration(pod.Annotations[annotation])
	return d
}

func (f *fleet) stopPod(ctx context.Context, k *Kubelet, pod *corev1.Pod) error {
	// A pod that a finalizer keeps must show that its containers have gone. For the others, save the write.
	if len(pod.Finalizers) > 0 && !podFinished(pod) {
		return f.reportPod(ctx, k, pod, corev1.PodSucceeded, false)
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 && len(pod.Finalizers) > 0 {
		return nil
	}
	return f.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// reportPod writes the status only if it differs.
func (f *fleet) reportPod(ctx context.Context, k *Kubelet, current *corev1.Pod, phase corev1.PodPhase, ready bool) error {
	pod := current.DeepCopy()
	status := &pod.Status
	status.Phase = phase
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
		// Endpoints may not be loopback addresses. This range is reserved for tests, and nothing dials it.
		serial := f.podSerial.Add(1)
		status.HostIP, status.PodIP = k.ip, fmt.Sprintf("198.19.%d.%d", serial>>8&0xff, serial&0xff)
	}
	setPodCondition(status, corev1.PodScheduled, true)
	setPodCondition(status, corev1.PodInitialized, true)
	setPodCondition(status, corev1.ContainersReady, ready)
	setPodCondition(status, corev1.PodReady, ready)
	// A kubelet that has restarted takes a pod with a probe for unready, until it has run that probe itself.
	for i, condition := range status.Conditions {
		if isMirror(pod) && condition.Type == corev1.PodReady && condition.LastTransitionTime.Unix() < k.startedAt.Load() {
			status.Conditions[i].LastTransitionTime = metav1.Now()
		}
	}

	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	if phase == corev1.PodSucceeded {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: ready, Started: new(state.Running != nil), State: state,
		})
	}
	if equality.Semantic.DeepEqual(current.Status, pod.Status) {
		return nil
	}
	_, err := f.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func setPodCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	next := corev1.PodCondition{Type: kind, Status: conditionStatus(holds), LastTransitionTime: metav1.Now()}
	for i, condition := range status.Conditions {
		if condition.Type == kind {
			if condition.Status != next.Status {
				status.Conditions[i] = next
			}
			return
		}
	}
	status.Conditions = append(status.Conditions, next)
}
