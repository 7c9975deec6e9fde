package drain

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// guarded is a pod that serves, with all that its eviction could hurt.
type guarded struct {
	*corev1.Pod
	workload kube.Workload
	// scale is zero for a pod that is no replica.
	scale    kube.Scale
	budgets  []*policyv1.PodDisruptionBudget
	webhooks []backed
}

// departure is one try at a guarded pod's eviction.
type departure struct {
	guarded
	others peers
	// last means that no other was ready at the first look, and asked that the API server has had its say.
	last, asked bool
	obstacle    string
	err         error
}

// evictSafely evicts the pod unless waiting would spare its workload some harm. It returns what it waits for.
func (d *Drain) evictSafely(ctx context.Context, pod *corev1.Pod, waited time.Duration) (string, error) {
	if d.unguarded(pod, waited) {
		return d.evict(ctx, pod)
	}
	if !kube.Serving(pod) {
		return d.evictUnready(ctx, pod)
	}
	e, err := d.prepare(ctx, pod)
	if err != nil {
		return "", err
	}
	if len(e.others.ready) == 1 {
		if serves, err := d.stillServes(ctx, e.others.ready[0]); !serves || err != nil {
			return anotherPodOf(e.workload), err
		}
	}
	if e.last {
		if obstacle, err := d.handOff(ctx, e.guarded, e.others, waited); obstacle != "" || err != nil {
			return obstacle, err
		}
	}
	d.depart(ctx, e, waited)
	return d.conclude(ctx, e, waited)
}

// unguarded includes a pod whose machine is updated whatever is left on it, since an eviction is kinder than that.
func (d *Drain) unguarded(pod *corev1.Pod, waited time.Duration) bool {
	return d.watching || kube.Finished(pod) || d.waived() && d.halfway(waited)
}

func (d *Drain) prepare(ctx context.Context, pod *corev1.Pod) (*departure, error) {
	g, err := d.guard(ctx, pod)
	if err != nil {
		return nil, err
	}
	others, err := d.peersOf(ctx, g)
	return &departure{guarded: g, others: others, last: len(others.ready) == 0 && g.scale.Replicas > 0}, err
}

// depart may run beside others of the same drain. It changes the drain only in its objection, and those come one at a time.
func (d *Drain) depart(ctx context.Context, e *departure, waited time.Duration) {
	e.obstacle, e.err = d.cluster.Depart(ctx, e.Pod, func(ctx context.Context) (obstacle string, err error) {
		// The turn to evict may have been long in coming.
		if e.others, err = d.peersOf(ctx, e.guarded); err != nil {
			return "", err
		}
		if e.budgets, err = d.cluster.View.BudgetsOf(ctx, e.Pod); err != nil {
			return "", err
		}
		return d.objection(ctx, e.guarded, e.others, e.last, waited)
	}, func(ctx context.Context) (string, error) {
		e.asked = true
		return d.evict(ctx, e.Pod)
	})
}

// conclude returns what stood in the departure's way.
func (d *Drain) conclude(ctx context.Context, e *departure, waited time.Duration) (string, error) {
	if e.obstacle == "" && e.err == nil {
		d.noteEviction(e.guarded, e.others)
	}
	if !e.asked || e.obstacle == "" {
		return e.obstacle, e.err
	}
	if len(e.others.unready) == 0 {
		return e.obstacle + e.takenForEvicted(), e.err
	}
	if e.others.unschedulable != nil { // a budget does not give way, but the drain may step back
		_, e.err = d.waitingForRoomHelps(ctx, e.guarded, e.others, waited)
	}
	return e.obstacle + " (" + e.others.whyNotReady() + ")", e.err
}

// takenForEvicted explains a budget that is shut though every pod is ready. It remembers evictions by the pod's name, so
// it takes a StatefulSet's new pod for the old one if its controller did not look in between.
func (e *departure) takenForEvicted() string {
	for _, budget := range e.budgets {
		for _, pod := range append([]*corev1.Pod{e.Pod}, e.others.ready...) {
			if _, counted := budget.Status.DisruptedPods[pod.Name]; counted {
				return fmt.Sprintf(" (Kubernetes counts pod %s as evicted, for at most 2 minutes)", pod.Name)
			}
		}
	}
	return ""
}

// evictUnready spares only a webhook's backend that may recover, and could not be created again.
func (d *Drain) evictUnready(ctx context.Context, pod *corev1.Pod) (string, error) {
	hooks, err := d.webhooksBackedBy(ctx, pod)
	if err != nil {
		return "", err
	}
	if obstacle, err := d.webhookObjection(ctx, guarded{Pod: pod, webhooks: hooks}); obstacle != "" || err != nil {
		return obstacle, err
	}
	return d.evict(ctx, pod)
}

func (d *Drain) noteEviction(g guarded, others peers) {
	if g.scale.Replicas == 0 {
		return
	}
	serving := len(others.ready) + len(upgrade.Where(others.unready, kube.Serving))
	d.cluster.NoteDip(g.Pod, serving, g.scale.Replicas)
	switch why := d.noHandoff[g.workload]; {
	case serving > 0:
	case why != "":
		d.note("interrupted %s, which had no handoff: %s", g.workload, why)
	default:
		d.note("interrupted %s, by evicting its last ready pod", g.workload)
	}
}

func (d *Drain) guard(ctx context.Context, pod *corev1.Pod) (g guarded, err error) {
	g = guarded{Pod: pod, workload: kube.WorkloadOf(pod)}
	if g.budgets, err = d.cluster.View.BudgetsOf(ctx, pod); err != nil {
		return g, err
	}
	if g.webhooks, err = d.webhooksBackedBy(ctx, pod); err != nil || !kube.Replica(pod) {
		return g, err
	}
	g.scale, err = remember(d.scales, g.workload, func() (kube.Scale, error) { return d.cluster.ScaleOf(ctx, d.displaced(g.workload)) })
	return g, err
}

// displaced is the workload as it was at the cordon. One that came after it has no other pod that refit knows of.
func (d *Drain) displaced(workload kube.Workload) kube.Displaced {
	if i := slices.IndexFunc(d.before.Displaced, func(other kube.Displaced) bool { return other.Workload == workload }); i >= 0 {
		return d.before.Displaced[i]
	}
	return kube.Displaced{Workload: workload, Size: 1}
}

// objection is the last look before an eviction, and no other drain takes one meanwhile. WasLast is what the look before it found.
func (d *Drain) objection(ctx context.Context, g guarded, others peers, wasLast bool, waited time.Duration) (string, error) {
	if obstacle, err := d.webhookObjection(ctx, g); obstacle != "" || err != nil {
		return obstacle, err
	}
	// The eviction is still asked for: the answer says why not, and some operators move a pod only when they see one.
	if slices.ContainsFunc(g.budgets, Shut) {
		return "", nil
	}
	for _, budget := range g.budgets {
		if obstacle, err := d.recount(ctx, g.Pod, budget); obstacle != "" || err != nil {
			return obstacle, err
		}
	}
	switch {
	case g.scale.Replicas == 0:
		return "", nil
	case len(others.ready) == 0 && !wasLast:
		return anotherPodOf(g.workload), nil
	}
	// One that has only found no room yet is for the pacing to judge.
	unready := upgrade.Where(others.unready, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" || !pod.CreationTimestamp.After(d.cluster.Since())
	})
	if earlier := g.scale.HeldUpBy(g.Pod, unready); earlier != nil && !d.cluster.Run.Waives(upgrade.CheckUndrainable, g.workload.String()) {
		return fmt.Sprintf("pod %s to be ready, without which its StatefulSet would not create %s again", kube.PodName(earlier), g.Name), nil
	}
	return d.pace(ctx, g, others, waited)
}

// Shut reports whether the budget allows no eviction, by its own status.
func Shut(budget *policyv1.PodDisruptionBudget) bool { return budget.Status.DisruptionsAllowed == 0 }

// recount does not take a budget's word: Kubernetes does not count again when a pod's labels take it out of the budget.
func (d *Drain) recount(ctx context.Context, pod *corev1.Pod, budget *policyv1.PodDisruptionBudget) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return "", err
	}
	needed := int(budget.Status.DesiredHealthy)
	healthy, err := d.cluster.View.ServingBesides(ctx, pod, selector, needed)
	if err != nil || healthy >= needed {
		return "", err
	}
	return fmt.Sprintf("pod %s: The disruption budget %s needs %d healthy pods, and would be left with %d", kube.PodName(pod), budget.Name, needed, healthy), nil
}

func remember[K comparable, V any](known map[K]V, key K, read func() (V, error)) (V, error) {
	value, present := known[key]
	if present {
		return value, nil
	}
	value, err := read()
	if err == nil {
		known[key] = value
	}
	return value, err
}
