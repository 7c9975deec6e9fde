package clusterapi

import (
	"context"
	"fmt"
	"slices"

	"github.com/refit-project/refit/internal/upgrade"
)

// A surge cannot end by lowering replicas alone. Under OnDelete, Cluster API would then delete a Machine of the
// oldest MachineSet, whichever one refit had drained. So the deployment is paused for a moment, while it and the right
// MachineSet are both made one smaller. Once that has begun it is seen through, by this run or the next.

func (d *deployment) shrinksFor(v *vacancy) bool { return d.shrink != nil && d.shrink.For == v.ID }

// beginShrink takes the Machine that is to go, or nil if the surge has not produced one.
func (d *deployment) beginShrink(ctx context.Context, v *vacancy, going *machine) (string, error) {
	waitingFor := fmt.Sprintf("%s to be back at its size", d)
	switch {
	case d.replicas <= v.Size: // someone else has lowered them already
		v.Surge = false
		d.note(d.vacancies)
		return waitingFor, d.sizer.of.save(ctx)
	case d.cannotShrink() != "":
		return d.cannotShrink(), nil
	}
	mark := shrink{For: v.ID}
	if going != nil {
		mark.Machine = going.name()
	}
	d.annotate(annotationPaused, "true")
	writeMark(&d.object, markShrinking, mark)
	return waitingFor, d.save(ctx)
}

// cannotShrink says what a shrink has to wait for, if it is not to get stuck with the deployment paused.
func (d *deployment) cannotShrink() string {
	switch {
	case d.shrink != nil:
		return fmt.Sprintf("another surge of %s to end", d)
	case d.s.paused() || d.pausedByOther() || d.Status.is("Paused"):
		return d.explain(fmt.Sprintf("%s to be unpaused", d), "Paused")
	case d.frozen() || d.Spec.Replicas != d.replicas:
		return d.s.cluster.explain(fmt.Sprintf("the topology to reach %s", d), "TopologyReconciled")
	}
	return ""
}

// continueShrink takes the next step.
func (d *deployment) continueShrink(ctx context.Context, v *vacancy) (string, error) {
	waitingFor := fmt.Sprintf("%s to be back at its size", d)
	going := find(d.machines, func(m *machine) bool { return m.name() == d.shrink.Machine })
	if !d.Status.is("Paused") {
		d.annotate(annotationPaused, "true") // again, if someone has removed it
		return fmt.Sprintf("Cluster API to pause %s", d), d.save(ctx)
	}
	if d.shrink.Sizes == nil {
		return waitingFor, d.planShrink(ctx, v, going)
	}
	for _, set := range d.sets {
		switch size, planned := d.shrink.Sizes[set.name()]; {
		case !planned:
		case set.Spec.Replicas > size && d.hasRival(going):
			return waitingFor, going.destroy(ctx)
		case set.Spec.Replicas > size:
			set.fields().set(int64(size), "spec", "replicas")
			return waitingFor, set.save(ctx)
		case !set.observed():
			return set.explain(fmt.Sprintf("Cluster API to scale %s down", set), "Paused"), nil
		}
	}
	switch {
	case going != nil && !going.deleting(): // its set has counted another that was on its way out
		return waitingFor, going.destroy(ctx)
	case v.Surge:
		v.Surge = false
		d.note(d.vacancies)
		d.sizer.set(int64(max(d.replicas-1, min(d.replicas, v.Size))), "replicas")
		return waitingFor, d.sizer.of.save(ctx)
	case d.Spec.Replicas != d.replicas:
		return d.s.cluster.explain(fmt.Sprintf("the topology to reach %s", d), "TopologyReconciled"), nil
	}
	d.unannotate(annotationPaused, markShrinking)
	return waitingFor, d.save(ctx)
}

// hasRival reports whether someone has asked for another Machine of its set to be deleted first. The set might then
// pick that one, undrained, unless this one is being deleted already.
func (d *deployment) hasRival(going *machine) bool {
	return going != nil && !going.deleting() && slices.ContainsFunc(d.live(), func(m *machine) bool {
		return m != going && m.has(annotationDeleteFirst) && d.setOf(m) == d.setOf(going)
	})
}

// planShrink writes down the MachineSet's new size, so that a repeat does not lower it twice.
func (d *deployment) planShrink(ctx context.Context, v *vacancy, going *machine) error {
	if d.shrink.Machine == "" && v.successor != nil { // it was created just before the pause
		going, d.shrink.Machine = v.successor, v.successor.name()
	}
	set := find(d.sets, func(set *machineSet) bool {
		machines := upgrade.Where(d.machines, func(m *machine) bool { return m.ownedBy(&set.object) })
		return set.Spec.Replicas > len(machines)
	})
	if going != nil {
		set = d.setOf(going)
		going.annotate(annotationDeleteFirst, "true")
		if err := going.save(ctx); err != nil {
			return err
		}
	}
	d.shrink.Sizes = map[string]int{}
	if set != nil {
		d.shrink.Sizes[set.name()] = max(0, set.Spec.Replicas-1)
	}
	writeMark(&d.object, markShrinking, d.shrink)
	return d.save(ctx)
}
