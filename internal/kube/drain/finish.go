package drain

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// Unfinished is a wait.Look at the pods that are left to finish by themselves.
func (d *Drain) Unfinished(ctx context.Context, _ time.Duration) (string, error) {
	pods, _, err := d.toRemove(ctx)
	return d.unfinished(pods), err
}

func (d *Drain) unfinished(pods []corev1.Pod) string {
	var waits []string
	for i := range pods {
		if d.rules.WaitsFor(&pods[i]) {
			waits = append(waits, fmt.Sprintf("pod %s to finish", kube.PodName(&pods[i])))
		}
	}
	return upgrade.Clauses(waits)
}

// RunsForJob reports whether the pod is a Job's, and has neither finished nor been told to go.
func RunsForJob(pod *corev1.Pod) bool {
	return kube.RunsOnce(pod) && !kube.Finished(pod) && pod.DeletionTimestamp == nil && kube.WorkloadOf(pod).Kind == kube.KindJob
}

// SparesJobPod reports whether a Job's pod belongs in SparedJobPods. Leaving counts the Job's pods that would be evicted,
// this one among them. The Job is nil if it cannot be read.
func (r Rules) SparesJobPod(pod *corev1.Pod, job *batchv1.Job, leaving int, budgets []*policyv1.PodDisruptionBudget) bool {
	if slices.ContainsFunc(budgets, Shut) && r.policy.Escalate.DeletePodsAfter == 0 {
		return true
	}
	if job == nil {
		return false
	}
	switch actionOnEviction(job) {
	case batchv1.PodFailurePolicyActionIgnore:
		return false
	case batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex:
		return true
	}
	if limit := job.Spec.BackoffLimitPerIndex; limit != nil {
		if failures, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]); failures >= int(*limit) {
			return true
		}
	}
	failures := int(job.Status.Failed) + len(ptr.Deref(job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{}).Failed)
	if ptr.Deref(job.Spec.PodReplacementPolicy, "") == batchv1.Failed { // under the other, a pod that is stopping has been counted
		failures += int(ptr.Deref(job.Status.Terminating, 0))
	}
	return failures+leaving > int(ptr.Deref(job.Spec.BackoffLimit, 0))
}

func actionOnEviction(job *batchv1.Job) batchv1.PodFailurePolicyAction {
	for _, rule := range ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules {
		for _, condition := range rule.OnPodConditions {
			if condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue {
				return rule.Action
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount
}

func (d *Drain) spareJobs(ctx context.Context, pods []corev1.Pod) error {
	d.rules.SparedJobPods = map[types.UID]bool{}
	jobs := map[kube.Workload]*batchv1.Job{}
	for i := range pods {
		pod, workload := &pods[i], kube.WorkloadOf(&pods[i])
		if !RunsForJob(pod) {
			continue
		}
		job, err := remember(jobs, workload, func() (*batchv1.Job, error) { return d.job(ctx, workload) })
		if err != nil {
			return err
		}
		budgets, err := d.cluster.View.BudgetsOf(ctx, pod)
		if err != nil {
			return err
		}
		leaving, err := d.onCordonedNodes(ctx, workload)
		if err != nil {
			return err
		}
		d.rules.SparedJobPods[pod.UID] = d.rules.SparesJobPod(pod, job, max(1, leaving), budgets)
	}
	return nil
}

func (d *Drain) job(ctx context.Context, workload kube.Workload) (*batchv1.Job, error) {
	jobs, err := d.cluster.Client.BatchV1().Jobs(workload.Namespace).List(ctx, named(workload.Name))
	switch {
	case apierrors.IsForbidden(err): // the plan has warned of it
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s: %w", workload, err)
	case len(jobs.Items) == 0:
		return nil, nil
	}
	return &jobs.Items[0], nil
}

// onCordonedNodes counts the Job's pods that this drain and the others may be about to evict.
func (d *Drain) onCordonedNodes(ctx context.Context, job kube.Workload) (count int, err error) {
	pods, err := d.cluster.View.Pods(ctx, job.Topic())
	if err != nil {
		return 0, err
	}
	for _, pod := range upgrade.Where(pods, RunsForJob) {
		node, err := d.cluster.View.Node(ctx, pod.Spec.NodeName)
		if err != nil {
			return 0, err
		}
		if node != nil && node.Spec.Unschedulable {
			count++
		}
	}
	return count, nil
}
