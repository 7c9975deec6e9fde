package upgrade

import (
	"slices"
	"time"
)

// Timing is the time spent in one phase of a run, or in one step of its nodes.
type Timing struct {
	Name  string   `json:"name"`
	Count int      `json:"count"`
	Total Duration `json:"total"`
}

// Timings has one Timing for each name, in the order that they first came up.
type Timings []Timing

// Add counts one more time.
func (t *Timings) Add(name string, took time.Duration) {
	i := slices.IndexFunc(*t, func(timing Timing) bool { return timing.Name == name })
	if i < 0 {
		i, *t = len(*t), append(*t, Timing{Name: name})
	}
	(*t)[i].Count++
	(*t)[i].Total += Duration(took)
}
