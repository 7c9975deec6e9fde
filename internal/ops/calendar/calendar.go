// Package calendar says when work may start: inside a maintenance window, and outside every freeze.
package calendar

import (
	"slices"
	"time"

	"github.com/refit-project/refit/internal/upgrade"
)

const (
	day = 24 * time.Hour
	// lookahead is two weeks, so that it holds every weekly window whole.
	lookahead = 14 * day
)

// Calendar is a checked Config.
type Calendar struct {
	zone    *time.Location
	windows []window
	freezes []freeze
	margin  time.Duration
}

// window has times on the clock, counted from the midnight that begins one of its days.
type window struct {
	days     []time.Weekday
	from, to time.Duration
}

type freeze struct {
	span
	reason string
}

type span struct{ from, to time.Time }

func (s span) holds(t time.Time) bool { return !t.Before(s.from) && t.Before(s.to) }

// Next returns the opening that now is in, or else the next one.
func (c *Calendar) Next(now time.Time) upgrade.Opening {
	for t := now; ; t = t.Add(lookahead / 2) { // New has seen to it that there is one after the last freeze
		if freeze := c.freezeAt(t); freeze != nil {
			t = freeze.to
		}
		opening, found := c.firstOpening(t)
		if !found {
			continue
		}
		if opening.From.After(now) {
			opening.After = c.describeClosure(now)
		}
		return opening
	}
}

func (c *Calendar) describeClosure(now time.Time) string {
	freeze := c.freezeAt(now)
	if freeze == nil && len(c.windows) == 0 {
		freeze = c.freezeAt(now.Add(c.margin))
	}
	switch {
	case freeze == nil:
		return "the next maintenance window"
	case freeze.reason == "":
		return "the end of a freeze"
	}
	return "the end of a freeze (" + freeze.reason + ")"
}

func (c *Calendar) freezeAt(t time.Time) *freeze {
	if i := slices.IndexFunc(c.freezes, func(f freeze) bool { return f.holds(t) }); i >= 0 {
		return &c.freezes[i]
	}
	return nil
}

// firstOpening looks as far as the lookahead. An opening that goes on beyond it is cut short there.
func (c *Calendar) firstOpening(t time.Time) (upgrade.Opening, bool) {
	spans := c.windowsAround(t)
	for _, freeze := range c.freezes {
		spans = without(spans, freeze.span)
	}
	for _, s := range spans {
		if opening := (upgrade.Opening{From: later(s.from, t).In(c.zone), Until: s.to.Add(-c.margin).In(c.zone)}); opening.Until.After(opening.From) {
			return opening, true
		}
	}
	return upgrade.Opening{}, false
}

// windowsAround joins windows that touch, so that no margin falls between them.
func (c *Calendar) windowsAround(t time.Time) []span {
	if len(c.windows) == 0 {
		return []span{{t, t.Add(lookahead + c.margin)}}
	}
	year, month, date := t.In(c.zone).Date()
	today := time.Date(year, month, date, 0, 0, 0, 0, time.UTC)
	var spans []span
	for midnight := today.Add(-day); midnight.Sub(today) <= lookahead; midnight = midnight.Add(day) {
		for _, w := range c.windows {
			if len(w.days) == 0 || slices.Contains(w.days, midnight.Weekday()) {
				spans = append(spans, span{whenClocksReach(midnight.Add(w.from), c.zone), whenClocksReach(midnight.Add(w.to), c.zone)})
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	joined := spans[:1]
	for _, s := range spans[1:] {
		if last := &joined[len(joined)-1]; s.from.After(last.to) {
			joined = append(joined, s)
		} else {
			last.to = later(last.to, s.to)
		}
	}
	return joined
}

func without(spans []span, gap span) (rest []span) {
	for _, s := range spans {
		if s.from.Before(gap.from) {
			rest = append(rest, span{s.from, earlier(s.to, gap.from)})
		}
		if s.to.After(gap.to) {
			rest = append(rest, span{later(s.from, gap.to), s.to})
		}
	}
	return rest
}

// whenClocksReach is the first moment at which the zone's clocks show the reading, which is given as if in UTC, or
// jump past it. For an hour that is skipped or repeated, time.Date promises neither.
func whenClocksReach(reading time.Time, zone *time.Location) time.Time {
	for t := reading.Add(-day).In(zone); ; {
		_, offset := t.Zone()
		reached := reading.Add(-time.Duration(offset) * time.Second)
		if _, change := t.ZoneBounds(); !change.IsZero() && !reached.Before(change) {
			t = change
			continue
		}
		return later(reached, t)
	}
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }
