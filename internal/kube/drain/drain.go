// Package drain empties a cordoned node through the Eviction API.
//
// kubectl's filters choose the pods, but the loop is refit's own: kubectl's sends no UID, cannot be
// cancelled while a budget is shut, and keeps the reason for a wait to itself.
package drain

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	kubectl "k8s.io/kubectl/pkg/drain"

	"github.com/refit-project/refit/internal/kube"
	"github.com/refit-project/refit/internal/upgrade"
)

// Drain is the drain of one node, made in passes.
type Drain struct {
	cluster        *kube.Locked
	rules          Rules
	node           string
	before         kube.Before
	residents      Residents
	looked, passed bool
	returns        map[kube.Workload]int
	// watching means that the drain is someone else's, so that evictions are dry runs.
	watching  bool
	protected upgrade.Patterns
	// MayBeDead lets the drain of an unreachable node end without its kubelet's word. Its pods may still be running.
	MayBeDead bool
	// LastChance means that the node gets no later turn, so that it has to make do with the room that there is.
	LastChance bool
	// OnlyLooks makes it fail if it finds a pod, for a caller that could not pass on what it had evicted.
	OnlyLooks bool
	// Notes are what an operator should know of, such as a budget that was bypassed.
	Notes []string

	// The times are how long the drain had lasted: when a pod last left or was within its grace period, and when a
	// workload's missing pods stopped coming.
	progressAt time.Duration
	stalledAt  map[kube.Workload]time.Duration
	// noHandoff is why a workload gets none, and handedBack are the pods whose handoff was given up.
	noHandoff  map[kube.Workload]string
	handedBack map[types.UID]bool

	// Scales are read once in each pass, and the rest once. The keys are namespaces.
	scales   map[kube.Workload]kube.Scale
	services map[string][]corev1.Service
	byHash   map[string][]labels.Selector
	webhooks *[]kube.Webhook
}

// New prepares the drain of a node that has been cordoned.
func New(cluster *kube.Locked, rules Rules, node string, before kube.Before, residents Residents) *Drain {
	residents.Volumes = slices.Concat(residents.Volumes, before.Volumes)
	return &Drain{
		cluster: cluster, rules: rules, node: node, before: before, residents: residents, returns: map[kube.Workload]int{},
		stalledAt: map[kube.Workload]time.Duration{}, noHandoff: map[kube.Workload]string{}, handedBack: map[types.UID]bool{},
		scales: map[kube.Workload]kube.Scale{}, services: map[string][]corev1.Service{}, byHash: map[string][]labels.Selector{},
	}
}

// Timeout is for the wait that makes the passes. The default one counts from the latest progress, so Pass keeps it itself.
func (d *Drain) Timeout() upgrade.Duration {
	if d.rules.policy.Timeout == upgrade.DefaultDrainTimeout {
		return math.MaxInt64
	}
	return d.rules.policy.Timeout
}

func (d *Drain) noteProgress(pod *corev1.Pod, waited time.Duration) {
	if d.rules.policy.Timeout == upgrade.DefaultDrainTimeout && d.residents.include(pod) {
		d.progressAt = waited
	}
}

// Pass is a wait.Look that evicts what it can.
func (d *Drain) Pass(ctx context.Context, waited time.Duration) (string, error) {
	timeout := upgrade.DefaultDrainTimeout
	if d.rules.policy.Timeout != timeout {
		return d.pass(ctx, waited)
	}
	if !d.passed && waited >= timeout.Std() { // an earlier attempt got this far only by making progress
		d.progressAt = waited
	}
	d.passed = true
	waitingFor, err := d.pass(ctx, waited)
	if err == nil && waitingFor != "" && waited-d.progressAt >= timeout.Std() {
		return "", upgrade.Failf(upgrade.TimedOut, "gave up after %s of waiting for %s", timeout, waitingFor)
	}
	return waitingFor, err
}

func (d *Drain) pass(ctx context.Context, waited time.Duration) (string, error) {
	defer d.cluster.SaveDips(ctx)
	clear(d.scales)
	pods, node, err := d.toRemove(ctx)
	if err != nil {
		return "", err
	}
	if d.OnlyLooks && len(pods) > 0 {
		return "", fmt.Errorf("%s has pods to evict", d.node)
	}
	if unfinished := d.unfinished(pods); unfinished != "" && !d.waived() {
		return unfinished, nil
	}
	if unadopted := d.unadopted(pods); unadopted != "" {
		return unadopted, nil
	}
	if pods, err = d.evictable(ctx, pods); err != nil {
		return "", err
	}
	if len(pods) == 0 {
		if d.MayBeDead && kube.Unreachable(node) { // no kubelet is there to unmount anything
			return "", nil
		}
		waits, err := d.detaching(ctx)
		return upgrade.Clauses(waits), err
	}

	// The others may need DNS, networking or storage agents in order to stop cleanly.
	if ordinary := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return kube.Critical(&pod) }); len(ordinary) > 0 {
		pods = ordinary
	}
	defer d.cluster.View.PodsChanged()
	return d.removeAll(ctx, pods, waited)
}

// removeAll names the pods that are merely stopping only when nothing else is in the way.
func (d *Drain) removeAll(ctx context.Context, pods []corev1.Pod, waited time.Duration) (string, error) {
	var waits, obstacles, leaving []string
	for len(waits) < len(pods) {
		next, err := d.removeNext(ctx, pods[len(waits):], waited)
		if err != nil {
			return "", err
		}
		waits = append(waits, next...)
	}
	for i, wait := range waits {
		if wait == stopping(&pods[i]) {
			leaving = append(leaving, wait)
		} else {
			obstacles = append(obstacles, wait)
		}
	}
	if len(obstacles) > 0 {
		return upgrade.Clauses(obstacles), nil
	}
	return upgrade.Clauses(leaving), nil
}

// toRemove lists the pods that have to go before the machine may be touched.
func (d *Drain) toRemove(ctx context.Context) ([]corev1.Pod, *corev1.Node, error) {
	node, err := d.cluster.Node(ctx, d.node)
	if err != nil {
		return nil, nil, err
	}
	if err := kube.StillCordoned(node, d.before); err != nil {
		return nil, nil, err
	}
	// With every option on, the filters refuse nothing, so any error is the API server's. Rules does the refusing.
	helper := &kubectl.Helper{
		Ctx: ctx, Client: d.cluster.Client, Out: io.Discard, ErrOut: io.Discard,
		Force: true, DeleteEmptyDirData: true, IgnoreAllDaemonSets: true,
	}
	if d.MayBeDead && kube.Unreachable(node) {
		// No kubelet will confirm that a pod has stopped, so its grace period is all that there is to wait for.
		helper.SkipWaitForDeleteTimeoutSeconds = 1
	}
	list, errs := helper.GetPodsForDeletion(d.node)
	if len(errs) > 0 {
		// kubectl words a failure to read a pod's DaemonSet as a refusal.
		return nil, nil, fmt.Errorf("listing the pods of %s: %s", d.node, strings.TrimPrefix(errs[0].Error(), "cannot delete "))
	}
	pods, err := d.withoutDaemons(ctx, slices.DeleteFunc(list.Pods(), func(pod corev1.Pod) bool { return kube.AsksToStay(&pod) }))
	if err == nil {
		pods, err = d.withoutReturners(ctx, pods)
	}
	if err == nil {
		err = d.spareJobs(ctx, pods)
	}
	return pods, node, err
}

// withoutDaemons checks the pods that kubectl's filters took for orphans of a DaemonSet. Any 404 convinces
// those filters, even a proxy's.
func (d *Drain) withoutDaemons(ctx context.Context, pods []corev1.Pod) (others []corev1.Pod, err error) {
	for i := range pods {
		if pod := &pods[i]; kube.Daemon(pod) && !kube.Finished(pod) {
			owner := kube.WorkloadOf(pod)
			_, err := d.cluster.Client.AppsV1().DaemonSets(owner.Namespace).Get(ctx, owner.Name, metav1.GetOptions{})
			if err == nil {
				continue
			}
			if !kube.IsNotFound(err) {
				return nil, fmt.Errorf("reading %s: %w", owner, err)
			}
		}
		others = append(others, pods[i])
	}
	return others, nil
}

func (d *Drain) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.Notes, note) {
		d.Notes = append(d.Notes, note)
	}
}
