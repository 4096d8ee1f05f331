// Package report puts what the store knows into words, once, for the terminal and the web page alike.
package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/catchup/catchup/store/ingest"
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

// Did picks the verb for what was done, or in a dry run would be.
func Did(dryRun bool, done, would string) string {
	if dryRun {
		return would
	}
	return done
}

// AppendCount adds "n what" to the parts of a line, unless n is zero.
func AppendCount(parts []string, n int, what string) []string {
	if n == 0 {
		return parts
	}
	return append(parts, Number(n)+" "+what)
}

// OrNull returns what JSON prints as null for the zero value.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Moment spells a time and its distance from now, or returns otherwise for the zero time.
func Moment(t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return TimeOr(t, "") + " (" + Ago(t) + ")"
}

// Gap describes a possible gap.
func Gap(gap ingest.Gap) string {
	why := fmt.Sprintf("the log no longer holds the cursor %q, so entries after it may have aged out unread", gap.LostCursor)
	if gap.LostCursor == "" {
		why = "the log was not read for so long that entries may have come and gone"
	}
	return fmt.Sprintf("possible gap from %s to %s: %s", TimeOr(gap.From, "an unknown time"), TimeOr(gap.To, "now"), why)
}

// Who names a destination in a sentence.
func Who(destination string) string {
	if destination == "default" {
		return "the application"
	}
	return destination
}

// Span spells the time that an audit vouches for.
func Span(since, until time.Time) string {
	switch {
	case until.IsZero():
		return "none"
	case since.IsZero():
		return "up to " + TimeOr(until, "")
	}
	return "from " + TimeOr(since, "") + " to " + TimeOr(until, "")
}
