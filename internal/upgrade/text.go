package upgrade

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// listLimit is how many items of a list a sentence shows.
const listLimit = 5

// List joins names for a sentence: sorted, without repeats, and cut short if there are many.
func List(names []string) string { return join(names, ", ") }

// Clauses is List for items that are sentences themselves.
func Clauses(clauses []string) string { return join(clauses, "; ") }

// ByNode joins what is said of each node, and names together those of which it is the same: "x on a, b; y on c".
func ByNode(said map[string]string, clause func(text, nodes string) string) string {
	nodesBy := map[string][]string{}
	for node, text := range said {
		nodesBy[text] = append(nodesBy[text], node)
	}
	var clauses []string
	for text, nodes := range nodesBy {
		clauses = append(clauses, clause(text, List(nodes)))
	}
	return Clauses(clauses)
}

func join(items []string, separator string) string {
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	if len(items) <= listLimit {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s%sand %d more", strings.Join(items[:listLimit], separator), separator, len(items)-listLimit)
}

// Count writes "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Moment writes a time for a sentence, in the zone that it came with.
func Moment(t time.Time) string { return t.Format("Mon 2006-01-02 15:04 Z07:00") }

var markdownEscaper = strings.NewReplacer(
	"\\", `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "~", `\~`, "|", `\|`, "[", `\[`, "]", `\]`, "#", `\#`, "$", `\$`,
	"<", `\<`, ">", `\>`, "&", `\&`, "://", `\://`, "www.", `www\.`, "\n", " ", "\r", " ",
)

// Markdown makes text safe within a line, or a table's cell, of Markdown.
func Markdown(text string) string { return markdownEscaper.Replace(text) }

// Summary makes text into a summary for the Temporal UI, which Temporal refuses if it is over 400 bytes as JSON.
func Summary(text string) string {
	for limit := 200; ; limit /= 2 {
		summary := Markdown(clip(text, limit))
		//workflowcheck:ignore // it takes encoding/json to be random
		encoded, _ := json.Marshal(summary)
		if len(encoded) < 350 {
			return summary
		}
	}
}
