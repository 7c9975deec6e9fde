package openshift

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/refit-project/refit/internal/upgrade"
)

// The first three marks are annotations that hold an undo.
const (
	markPaused    = "refit.dev/paused"          // on a pool
	markLimited   = "refit.dev/max-unavailable" // on a pool that refit has let go
	markChannel   = "refit.dev/channel"         // on the ClusterVersion, until the update is asked for
	markRequested = "refit.dev/requested"       // on the ClusterVersion: the run that asked for the update
	labelSpare    = "refit.dev/spare"           // on a MachineSet, its Machines and their nodes
)

// undo records a change to one setting. Was is nil if the setting was absent.
type undo[T any] struct {
	Was *T        `json:"was"`
	Set T         `json:"set"`
	At  time.Time `json:"at"`
}

// undoOf reads a mark, and returns nil if there is none.
func undoOf[T any](object metav1.Object, mark string) (*undo[T], error) {
	text, marked := object.GetAnnotations()[mark]
	if !marked {
		return nil, nil
	}
	var u undo[T]
	if err := json.Unmarshal([]byte(text), &u); err != nil {
		return nil, upgrade.Failf(upgrade.BadRequest, "the annotation %s on %s cannot be read, so put its setting right and remove it: %s", mark, object.GetName(), err)
	}
	return &u, nil
}

// setting is a field of an object's spec that refit changes for a while.
type setting[T any] struct {
	object      metav1.Object
	field, mark string
	value       *T
}

// set does nothing if refit has set that value before, so that it does not fight someone who has changed it since.
func (s setting[T]) set(ch change, value T) error {
	earlier, err := undoOf[T](s.object, s.mark)
	if err != nil || earlier != nil && reflect.DeepEqual(earlier.Set, value) {
		return err
	}
	if earlier != nil && reflect.DeepEqual(&earlier.Set, s.value) {
		s.value = earlier.Was
	}
	return s.overwrite(ch, value)
}

func (s setting[T]) overwrite(ch change, value T) error {
	mark, err := json.Marshal(undo[T]{Was: s.value, Set: value, At: time.Now().UTC()})
	ch.marks[s.mark], ch.spec[s.field] = string(mark), value
	return err
}

// putBack leaves a value that someone else has set since.
func (s setting[T]) putBack(ch change) error {
	earlier, err := undoOf[T](s.object, s.mark)
	if earlier == nil {
		return err
	}
	if ch.marks[s.mark] = nil; reflect.DeepEqual(&earlier.Set, s.value) {
		ch.spec[s.field] = earlier.Was
	}
	return nil
}

func (v *clusterVersion) channel() setting[string] {
	s := setting[string]{object: v, field: "channel", mark: markChannel}
	if v.Spec.Channel != "" {
		s.value = &v.Spec.Channel
	}
	return s
}

func (p *configPool) limit() setting[intstr.IntOrString] {
	return setting[intstr.IntOrString]{p, "maxUnavailable", markLimited, p.Spec.MaxUnavailable}
}

func (p *configPool) pause() setting[bool] {
	return setting[bool]{p, "paused", markPaused, p.Spec.Paused}
}

func (p *configPool) paused() bool { return ptr.Deref(p.Spec.Paused, false) }

// held does not trust the mark alone, which is still there if someone has unpaused the pool, and later paused it themselves.
func (p *configPool) held() bool {
	return p.paused() && metav1.HasAnnotation(p.ObjectMeta, markPaused) &&
		slices.ContainsFunc(writersOf(p, "paused"), func(writer metav1.ManagedFieldsEntry) bool { return writer.Manager == fieldManager })
}

func (p *configPool) pausedByOther() bool { return p.paused() && !p.held() }

func (p *configPool) letGo() bool { return metav1.HasAnnotation(p.ObjectMeta, markLimited) }

// hold keeps a pool from starting any more nodes.
func hold(p *configPool, ch change) error {
	if err := p.limit().putBack(ch); err != nil || p.paused() {
		return err
	}
	return p.pause().overwrite(ch, true)
}

// unhold lifts refit's own pause, and no one else's.
func unhold(p *configPool, ch change) error {
	if p.held() {
		return p.pause().putBack(ch)
	}
	if metav1.HasAnnotation(p.ObjectMeta, markPaused) {
		ch.marks[markPaused] = nil
	}
	return nil
}

// giveBack leaves a pool as refit found it.
func giveBack(p *configPool, ch change) error {
	if err := unhold(p, ch); err != nil {
		return err
	}
	return p.limit().putBack(ch)
}

// edit applies a change to the pool as it is now, and reports whether there was any to make.
func (c *client) edit(ctx context.Context, p *pool, describe func(*configPool, change) error) (changed bool, err error) {
	latest := &p.configPool
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if changed { // and was refused, as the operator writes the status all the time
			if latest, err = get[configPool](ctx, c, configPools, p.Name); err != nil {
				return err
			}
		}
		ch := newChange()
		err = describe(latest, ch)
		if changed = !ch.empty(); err != nil || !changed {
			return err
		}
		return c.write(ctx, configPools, latest, ch)
	})
	return changed, err
}
