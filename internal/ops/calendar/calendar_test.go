package calendar_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/refit-project/refit/internal/ops/calendar"
)

const layout = "Mon 2006-01-02 15:04 -07"

func load(text string) (*calendar.Calendar, error) {
	var config calendar.Config
	if err := yaml.Unmarshal([]byte("{"+text+"}"), &config); err != nil {
		return nil, err
	}
	return calendar.New(config)
}

func TestTheNextOpening(t *testing.T) {
	const (
		nights  = "timeZone: Europe/Berlin, margin: 30m, windows: [{days: [fri, Saturday], from: 22:00, to: 04:00}]"
		berlin  = "timeZone: Europe/Berlin, windows: [{from: 02:30, to: 05:00}]"
		newYork = "timeZone: America/New_York, windows: [{from: 01:30, to: 02:30}]"
	)
	for name, c := range map[string]struct{ config, now, from, until, after string }{
		"before a window":   {nights, "Wed 2026-06-03 12:00 +02", "Fri 2026-06-05 22:00 +02", "Sat 2026-06-06 03:30 +02", "the next maintenance window"},
		"past its midnight": {nights, "Sun 2026-06-07 01:00 +02", "Sun 2026-06-07 01:00 +02", "Sun 2026-06-07 03:30 +02", ""},
		"in its margin":     {nights, "Sun 2026-06-07 03:30 +02", "Fri 2026-06-12 22:00 +02", "Sat 2026-06-13 03:30 +02", "the next maintenance window"},
		"from another zone": {nights, "Fri 2026-06-05 13:00 -07", "Fri 2026-06-05 22:00 +02", "Sat 2026-06-06 03:30 +02", ""},
		"a short night":     {nights, "Sat 2026-03-28 12:00 +01", "Sat 2026-03-28 22:00 +01", "Sun 2026-03-29 03:30 +02", "the next maintenance window"},
		"a long night":      {nights, "Sat 2026-10-24 12:00 +02", "Sat 2026-10-24 22:00 +02", "Sun 2026-10-25 03:30 +01", "the next maintenance window"},
		"a skipped start":   {berlin, "Sun 2026-03-29 00:00 +01", "Sun 2026-03-29 03:00 +02", "Sun 2026-03-29 05:00 +02", "the next maintenance window"},
		"a repeated start":  {berlin, "Sun 2026-10-25 00:00 +02", "Sun 2026-10-25 02:30 +02", "Sun 2026-10-25 05:00 +01", "the next maintenance window"},
		"a skipped end":     {newYork, "Sun 2026-03-08 00:00 -05", "Sun 2026-03-08 01:30 -05", "Sun 2026-03-08 03:00 -04", "the next maintenance window"},
		"a window that is skipped whole": {
			"timeZone: Europe/Berlin, windows: [{days: [sun], from: 02:00, to: 03:00}]",
			"Sun 2026-03-29 00:00 +01", "Sun 2026-04-05 02:00 +02", "Sun 2026-04-05 03:00 +02", "the next maintenance window",
		},
		"windows that touch": {
			"timeZone: UTC, margin: 1h, windows: [{days: [sat, sun], from: 00:00, to: 24:00}]",
			"Sat 2026-06-06 23:30 +00", "Sat 2026-06-06 23:30 +00", "Sun 2026-06-07 23:00 +00", "",
		},
		"a freeze cuts a window short": {
			nights + ", freezes: [{from: 2026-06-06}]",
			"Fri 2026-06-05 22:10 +02", "Fri 2026-06-05 22:10 +02", "Fri 2026-06-05 23:30 +02", "",
		},
		"freezes back to back": {
			nights + ", freezes: [{from: 2026-09-01, to: 2026-12-31}, {from: 2026-06-01, to: 2026-08-31, reason: summer}]",
			"Fri 2026-06-05 22:10 +02", "Fri 2027-01-01 22:00 +01", "Sat 2027-01-02 03:30 +01", "the end of a freeze (summer)",
		},
		"freezes alone": {
			"timeZone: UTC, margin: 1h, freezes: [{from: 2026-06-06}, {from: 2026-06-09}]",
			"Fri 2026-06-05 23:10 +00", "Sun 2026-06-07 00:00 +00", "Mon 2026-06-08 23:00 +00", "the end of a freeze",
		},
	} {
		t.Run(name, func(t *testing.T) {
			cal, err := load(c.config)
			require.NoError(t, err)
			now, err := time.Parse(layout, c.now)
			require.NoError(t, err)
			opening := cal.Next(now)
			assert.Equal(t, []string{c.from, c.until, c.after}, []string{opening.From.Format(layout), opening.Until.Format(layout), opening.After})
		})
	}
}

func TestItIsOpenExactlyWhenTheClockAndTheDateSaySo(t *testing.T) {
	cal, err := load("timeZone: Australia/Lord_Howe, windows: [{days: [sat], from: 20:00, to: 06:00}], freezes: [{from: 2026-02-01, to: 2026-03-14}]")
	require.NoError(t, err)
	zone, err := time.LoadLocation("Australia/Lord_Howe") // its clocks change by half an hour, on Sundays
	require.NoError(t, err)
	random, year := rand.New(rand.NewPCG(1, 2)), time.Date(2026, time.January, 1, 0, 0, 0, 0, zone)
	for range 5000 {
		now := year.Add(time.Duration(random.IntN(365*24*60)) * time.Minute)
		inWindow := now.Weekday() == time.Saturday && now.Hour() >= 20 || now.Weekday() == time.Sunday && now.Hour() < 6
		date := now.Format(time.DateOnly)
		require.Equal(t, inWindow && (date < "2026-02-01" || date > "2026-03-14"), cal.Next(now).Covers(now), now)
	}
}

func TestABadCalendarIsRefusedWithItsCause(t *testing.T) {
	for config, want := range map[string]string{
		"windows: [{from: 01:00, to: 02:00}]":                 `timeZone is ""`,
		"timeZone: CEST, windows: [{from: 01:00, to: 02:00}]": `timeZone is "CEST"`,
		"timeZone: UTC": "neither windows nor freezes",
		"timeZone: UTC, windows: [{from: 10pm, to: 02:00}]":                 `window 1: from: "10pm" is not a time of day`,
		"timeZone: UTC, windows: [{from: 01:00, to: 01:00}]":                "for whole days",
		"timeZone: UTC, windows: [{days: [], from: 01:00, to: 02:00}]":      "days is empty",
		"timeZone: UTC, windows: [{days: [mon-fri], from: 1:00, to: 2:00}]": `"mon-fri" is not a day`,
		"timeZone: UTC, margin: 1h, windows: [{from: 01:00, to: 02:00}]":    "no window is longer than the margin",
		"timeZone: UTC, freezes: [{from: 24.12.2026}]":                      `freeze 1: "24.12.2026" is not a date`,
		"timeZone: UTC, freezes: [{from: 2026-12-24, to: 2026-01-02}]":      "before it begins",
	} {
		_, err := load(config)
		assert.ErrorContains(t, err, want, config)
	}
}
