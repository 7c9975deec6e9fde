package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	utilwait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// The labels that operators set.
const (
	// LabelIgnore, set to "true" on a node, keeps it from being upgraded or counted.
	LabelIgnore = "refit.dev/ignore"
	// LabelSelf, set to "true" on a pod, says that the upgrade itself depends on it.
	LabelSelf = "refit.dev/self"
)

// The marks on a node. All but the taint are annotations, each written with the change that it records.
const (
	markClaimed   = "refit.dev/claimed"                      // the node is about to be cordoned, if the budget still allows
	markCordoned  = "refit.dev/cordoned"                     // the cordon is refit's
	markExcluded  = "refit.dev/excluded-from-load-balancers" // so is the exclusion label
	markBefore    = "refit.dev/before"                       // the node is in flight; holds a Before
	markUpdating  = "refit.dev/updating"                     // the update has begun, and the node is not yet back
	markDone      = "refit.dev/done"                         // the node passed every gate in this upgrade
	markRebooted  = "refit.dev/rebooted"                     // its update rebooted it, though the config did not say that it would
	markSettled   = "refit.dev/settled"                      // it holds data, and gets no second turn to even out its zones
	markDeferred  = "refit.dev/deferred"                     // the node could not be drained at its first turn
	markDetaching = "refit.dev/detaching"                    // the volumes that that turn waited for
	markFailed    = "refit.dev/failed"                       // the node is broken; holds the reason
	markKept      = "refit.dev/scale-down-disabled"          // the autoscaler's annotation of that name is refit's
	taintKey      = "refit.dev/outdated"
)

func marked(node *corev1.Node, mark string) bool {
	_, present := node.Annotations[mark]
	return present
}

func setMark(node *corev1.Node, mark, value string) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, mark, value)
}

func softTainted(node *corev1.Node) bool { return slices.ContainsFunc(node.Spec.Taints, isSoftTaint) }

func isSoftTaint(taint corev1.Taint) bool { return taint.Key == taintKey }

// Broken reports whether the node's update began and it has not passed its gates since.
func Broken(node *corev1.Node) bool { return marked(node, markFailed) }

// InFlight reports whether an upgrade is working on the node, or left it broken.
func InFlight(node *corev1.Node) bool { return marked(node, markBefore) }

// Rebooted reports whether the node was seen to reboot after its update in this run.
func Rebooted(node *corev1.Node) bool { return marked(node, markRebooted) }

// MarkRebooted makes Rebooted true.
func (l *Locked) MarkRebooted(ctx context.Context, name string) error {
	return l.editNode(ctx, name, func(node *corev1.Node) error {
		setMark(node, markRebooted, l.Run.ID)
		return nil
	})
}

// Settle keeps a node that is done from any further turn in this run.
func (l *Locked) Settle(ctx context.Context, name string) error {
	return l.editNode(ctx, name, func(node *corev1.Node) error {
		setMark(node, markSettled, l.Run.ID)
		return nil
	})
}

// editNode applies a change to the node as it is now, and to nothing that changed meanwhile.
func (l *Locked) editNode(ctx context.Context, name string, change func(*corev1.Node) error) error {
	// The cache usually has it as it is now, which only a patch that goes through can prove.
	if nodes, open := l.View.nodes.Glance(); open {
		if cached := nodes.Get("", name); cached != nil {
			if patched, _ := l.patchNode(ctx, cached, change); patched {
				return nil
			}
		}
	}
	return retry.RetryOnConflict(utilwait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Jitter: 1}, func() error {
		node, err := l.Node(ctx, name)
		if err == nil {
			_, err = l.patchNode(ctx, node, change)
		}
		return err
	})
}

func (l *Locked) patchNode(ctx context.Context, read *corev1.Node, change func(*corev1.Node) error) (patched bool, err error) {
	node := read.DeepCopy()
	if err := change(node); err != nil || equality.Semantic.DeepEqual(read, node) {
		return false, err
	}
	patch, err := guardedPatch(&corev1.Node{ObjectMeta: read.ObjectMeta, Spec: read.Spec}, &corev1.Node{ObjectMeta: node.ObjectMeta, Spec: node.Spec})
	if err == nil {
		node, err = l.Client.CoreV1().Nodes().Patch(ctx, read.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return false, fmt.Errorf("patching node %s: %w", read.Name, err)
	}
	l.View.nodes.Expect(node.ResourceVersion)
	return true, nil
}

// guardedPatch is the difference between two versions of an object, valid only while old is current.
// Unlike an update, it keeps the fields that a newer API server has and this client does not know.
func guardedPatch[T metav1.Object](old, changed T) ([]byte, error) {
	old.SetResourceVersion("") // so that the patch carries the version as its precondition
	from, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(changed)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateTwoWayMergePatch(from, to, changed)
}
