package main

import (
	"encoding/json"
	"fmt"

	"github.com/catchup/catchup/cmd/internal/report"
)

// orNull returns what JSON prints as null for the zero value.
func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func factLines(heading string, facts []report.Fact) []string {
	lines := []string{heading}
	for _, fact := range facts {
		lines = append(lines, fmt.Sprintf("  %-15s %s", fact.Label, fact.Text))
	}
	return lines
}

// embedded is bytes that go into JSON as they are, less their whitespace. Bytes
// that aren't JSON, which someone's own receiver may store, go in as a string.
type embedded []byte

func (e embedded) MarshalJSON() ([]byte, error) {
	switch {
	case e == nil:
		return []byte("null"), nil
	case json.Valid(e):
		return e, nil
	}
	return json.Marshal(string(e))
}

// did picks the verb for what was done, or in a dry run would be.
func did(dryRun bool, done, would string) string {
	if dryRun {
		return would
	}
	return done
}

// appendCount adds "n what" to the parts of a line, unless n is zero.
func appendCount(parts []string, n int, what string) []string {
	if n == 0 {
		return parts
	}
	return append(parts, report.Number(n)+" "+what)
}
