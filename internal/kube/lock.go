package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/refit-project/refit/internal/upgrade"
)

// LockName is the ConfigMap in kube-system that names the upgrade which holds the cluster. Only a renewable one can lapse.
const LockName = "refit-lock"

const (
	keyUpgradeID      = "upgradeId"
	keyWorkflowID     = "workflowId"
	keyTakenOverBy    = "takenOverBy"
	keyBaseline       = "baseline"
	keyPackedBaseline = "baseline.json.gz"
)

// Lock is the lock as it was read.
type Lock struct {
	UpgradeID  string
	WorkflowID string
	// FirstRunID is the id by which the holder's own Temporal knows it.
	FirstRunID string
	object     *corev1.ConfigMap
}

// HeldBy is false for the run from which the upgrade has been taken over.
func (l *Lock) HeldBy(run upgrade.Run) bool {
	return l.UpgradeID == run.ID && l.FirstRunID == run.FirstRunID()
}

// ReadLock returns nil if the cluster is not locked.
func (c *Cluster) ReadLock(ctx context.Context) (*Lock, error) {
	object, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, LockName, metav1.GetOptions{})
	if IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the lock: %w", err)
	}
	id := object.Data[keyUpgradeID]
	return &Lock{UpgradeID: id, WorkflowID: object.Data[keyWorkflowID], FirstRunID: cmp.Or(object.Data[keyTakenOverBy], id), object: object}, nil
}

// TakeLock creates the lock, or takes over the previous one. It fails if anyone else got there first.
func (c *Cluster) TakeLock(ctx context.Context, run upgrade.Run, previous *Lock) (err error) {
	locks := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	object := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: LockName},
		Data:       map[string]string{keyUpgradeID: run.ID, keyWorkflowID: run.WorkflowID},
	}
	if run.Renewable != "" {
		object.Data[keyRenewable] = renewableFor(run)
	}
	if previous == nil {
		_, err = locks.Create(ctx, object, metav1.CreateOptions{})
	} else {
		object.UID, object.ResourceVersion = previous.object.UID, previous.object.ResourceVersion
		_, err = locks.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("taking the lock: %w", err)
	}
	return nil
}

// Confirm checks that this is the cluster on which the run began. The error is not a Failure, so the
// run waits for someone to put the kubeconfig right.
func (c *Cluster) Confirm(ctx context.Context, wanted string) error {
	uid, err := c.UID(ctx)
	if err == nil && uid != wanted {
		return errors.New("the kubeconfig now leads to a different cluster than the one on which this upgrade began")
	}
	return err
}

// Locked is a cluster whose lock a run has just been seen to hold. Only a Locked cluster can be changed.
type Locked struct {
	*Cluster
	View *View
	Run  upgrade.Run
	// Baseline is what was already unhealthy when the run began.
	Baseline Baseline
	lock     *corev1.ConfigMap
}

// Since is when the lock was taken, by the API server's clock and to the second.
func (l *Locked) Since() time.Time { return l.lock.CreationTimestamp.Time }

// CheckLock checks the cluster's identity, and that the run holds its lock.
func (v *View) CheckLock(ctx context.Context, run upgrade.Run) (*Locked, error) {
	c := v.cluster
	lock, err := c.lockOf(ctx, run)
	if err != nil || v.knownLock.Load() != lock.UID { // no other cluster has an object with that UID
		if err = cmp.Or(c.Confirm(ctx, run.ClusterUID), err); err != nil {
			return nil, err
		}
		v.knownLock.Store(lock.UID)
	}
	baseline, err := baselineIn(lock)
	if err != nil {
		return nil, err
	}
	return &Locked{Cluster: c, View: v, Run: run, Baseline: baseline, lock: lock}, nil
}

// lockOf reads the lock, and fails unless it is the run's.
func (c *Cluster) lockOf(ctx context.Context, run upgrade.Run) (*corev1.ConfigMap, error) {
	lock, err := c.ReadLock(ctx)
	switch {
	case err != nil:
		return nil, err
	case lock == nil:
		return nil, upgrade.Failf(upgrade.LockLost, "someone removed this upgrade's lock")
	case lock.UpgradeID != run.ID:
		return nil, upgrade.Failf(upgrade.LockLost, "this upgrade lost its lock to %s (%s)", lock.UpgradeID, lock.WorkflowID)
	case !lock.HeldBy(run):
		return nil, upgrade.Failf(upgrade.LockLost, "another process has taken this upgrade over")
	}
	return lock.object, nil
}

// editLock changes the lock as it is now, if it is the run's.
func (c *Cluster) editLock(ctx context.Context, run upgrade.Run, edit func(*corev1.ConfigMap) error) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		lock, err := c.lockOf(ctx, run)
		if err != nil {
			return err
		}
		if lock.BinaryData == nil {
			lock.BinaryData = map[string][]byte{}
		}
		if err = edit(lock); err == nil {
			_, err = c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Update(ctx, lock, metav1.UpdateOptions{})
		}
		return err
	})
}

// Unlock removes the lock, unless another run has taken it since it was read.
func (l *Locked) Unlock(ctx context.Context) error {
	lock := l.lock
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		unchanged := &metav1.Preconditions{UID: &lock.UID, ResourceVersion: &lock.ResourceVersion}
		err := l.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(ctx, LockName, metav1.DeleteOptions{Preconditions: unchanged})
		if apierrors.IsConflict(err) { // a worker may just have given up its turn to evict
			if fresh, err := l.lockOf(ctx, l.Run); err == nil {
				lock = fresh
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("removing the lock: %w", err)
	}
	return nil
}
