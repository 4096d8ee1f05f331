// Package report puts what the store knows into words, once, for the terminal and the web page alike.
package report

import (
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Number spells a number with its thousands marked.
func Number(n int) string { return humanize.Comma(int64(n)) }

// Count spells a number of things.
func Count(n int, noun string) string { return Number(n) + " " + english.PluralWord(n, noun, "") }

// TimeOr spells a time to the second, in UTC, or returns otherwise for the zero time.
func TimeOr(t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return t.UTC().Format(time.RFC3339)
}

// Ago spells a time as its distance from now.
func Ago(t time.Time) string {
	if time.Since(t).Abs() < time.Second {
		return "just now"
	}
	return humanize.Time(t)
}

// A Fact is one labelled line of a report.
type Fact struct{ Label, Text string }
