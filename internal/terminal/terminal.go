// Package terminal writes plans, statuses and progress for people to read.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// The marks that begin a line.
const (
	markWaiting = "◎"
	markSuccess = "✔"
	markWarning = "⚠"
	markFailure = "✗"
)

// listLimit is how many rows of a list are shown. JSON output has more.
const listLimit = 20

// Printf writes one line. Text from a cluster or a command cannot steer the terminal, or pass for a line of refit's own.
func Printf(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, strings.ReplaceAll(printable(fmt.Sprintf(format, args...)), "\n", "\n    | "))
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, text)
}

// oneLine makes text fit for a table's cell, or a row of the live view.
func oneLine(text string) string { return strings.Join(strings.Fields(printable(text)), " ") }

// Error writes an error.
func Error(w io.Writer, err error) { Printf(w, "%s %s", markFailure, err) }

// Success writes that something was done.
func Success(w io.Writer, format string, args ...any) { Printf(w, markSuccess+" "+format, args...) }

func table(w io.Writer, header string, rows func(io.Writer)) {
	columns := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(columns, header)
	rows(columns)
	_ = columns.Flush() // like any other write to the terminal
}

// capped calls each for the first items, and counts the rest.
func capped[T any](w io.Writer, items []T, each func(T)) { cappedPart(w, items, 0, each) }

// cappedPart is capped for a list from which some items were cut before it got here.
func cappedPart[T any](w io.Writer, items []T, cut int, each func(T)) {
	shown := items[:min(len(items), listLimit)]
	for _, item := range shown {
		each(item)
	}
	if more := len(items) - len(shown) + cut; more > 0 {
		Printf(w, "  and %d more", more)
	}
}

func elapsed(from, to time.Time) time.Duration { return max(0, to.Sub(from).Round(time.Second)) }
