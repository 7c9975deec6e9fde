package forecast

import (
	"math/rand/v2"
	"slices"
)

const (
	// raceReplays find nearly every deadlock that one roll in four would meet. A deadlock refuses the plan, whereas an
	// interruption is only listed, and so is looked for much further afield.
	raceReplays, timingReplays = 16, 256
	// What a pod and a weighing cost, in looks. The first play and the replays share maxLooks.
	looksPerPod, looksPerWeighing = 600, 100
	// roomyLooks are for the replays of a roll in which every pod fitted wherever it tried.
	roomyLooks = maxLooks / 50
)

// chance is what a replay leaves to it. The first play has neither, and goes by name.
type chance struct {
	// races decides between drains that run side by side, and between pods that wait for room.
	races *rand.Rand
	// timing decides how long each update takes, which of two equal nodes is next, and some of the scheduler's choices.
	timing *rand.Rand
}

// replay plays the roll again under chance. The seeds are fixed, so that the same cluster always gets the same plan.
func (r *roll) replay() {
	left := maxLooks - r.effort()
	if !r.tight {
		left = roomyLooks
	}
	again := func(c chance) *roll {
		replayed := playOnce(r.Cluster, left, c)
		left -= replayed.effort()
		return replayed
	}
	mayHold := r.tight && slices.ContainsFunc(r.Pods, func(p Pod) bool { return p.Budget != nil || p.Vital || p.Insists })
	for i := uint64(0); mayHold && len(r.Stuck) == 0 && i < raceReplays && left >= r.effort(); i++ {
		r.Stuck = again(chance{races: rand.New(rand.NewPCG(i, 0))}).Stuck
	}
	for i := uint64(0); len(r.Pods) > 0 && i < timingReplays && left >= r.effort(); i++ {
		random := rand.New(rand.NewPCG(i, 1))
		r.noteRisks(again(chance{random, random}))
	}
}

// noteRisks passes over a replay that got stuck, since that evicts what a real drain would not.
func (r *roll) noteRisks(replayed *roll) {
	if !replayed.tight || len(replayed.Stuck) > 0 {
		return
	}
	for workload, why := range replayed.Interrupted {
		if r.Interrupted[workload] == "" && r.AtRisk[workload] == "" {
			r.AtRisk[workload] = why
		}
	}
}

func (r *roll) effort() int {
	return r.looks + looksPerPod*len(r.Pods) + looksPerWeighing*r.weighed
}

// oneIn is false if there is no chance.
func oneIn(chance *rand.Rand, n int) bool { return chance != nil && chance.IntN(n) == 0 }

// inAnyOrder is a shuffled copy, or the items as they are if there is no chance.
func inAnyOrder[T any](chance *rand.Rand, items []T) []T {
	if chance == nil {
		return items
	}
	items = slices.Clone(items)
	chance.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
