// Package idlist reads the list of event IDs that an application exported: one ID a line,
// the output of psql, mysql or sqlite3, CSV, or JSON lines.
package idlist

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	// jsonStart asks for more than a brace, because an ID may be written {like-this}.
	jsonStart = regexp.MustCompile(`^\s*\[?\{\s*"`)
	usualName = regexp.MustCompile(`(?i)^((event|webhook|message)[-_. ]?)?ids?$`)
)

// Read yields each ID in the list, repeats included. After an error it yields nothing more.
// The column is a name in any letter case, a number from 1, or empty for a list with only one.
func Read(r io.Reader, column string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		in, wanted := newLines(r), true
		emit := func(id string) bool {
			wanted = id == "" || yield(id, nil)
			return wanted
		}
		var err error
		switch {
		case !in.next():
		case strings.Contains(strings.TrimSpace(in.text), "\r"):
			err = errors.New("the list's lines end in a carriage return alone. Save it again with Unix or Windows line endings")
		case jsonStart.MatchString(in.text):
			err = readJSON(in, column, emit)
		default:
			err = readTable(in, column, emit)
		}
		if in.err != nil { // input that broke off also looks malformed
			err = in.err
		}
		if err != nil && wanted {
			yield("", err)
		}
	}
}

// readTable and readJSON begin at the current line.
func readTable(in *lines, column string, emit func(id string) bool) error {
	rows := newRows(in)
	first, err := rows.cells()
	if err != nil {
		return err
	}
	names := make([]string, len(first))
	for i, cell := range first {
		names[i] = unquote(cell)
	}
	index, err := choose(names, column, in.number)
	if err != nil {
		return err
	}
	more := in.next()
	isHeader := in.followsRule || usualName.MatchString(names[index]) || (column != "" && !isNumber(column))
	if !isHeader && !emit(idIn(names[index])) {
		return nil
	}
	for ; more; more = in.next() {
		cells, err := rows.cells()
		if err != nil {
			return err
		}
		if len(cells) != len(names) {
			return fmt.Errorf("line %d of the list has a different number of columns (%d) from the first row (%d). "+
				"It is cut off, or a value holds the separator or a line break. Export the list again with only the event IDs", in.number, len(cells), len(names))
		}
		if !emit(idIn(unquote(cells[index]))) {
			break
		}
	}
	return nil
}

// unquote removes the space around a cell, and any quotes that are left because the list isn't CSV.
func unquote(cell string) string {
	cell = strings.TrimSpace(cell)
	if last := len(cell) - 1; last > 0 && cell[0] == cell[last] && (cell[0] == '"' || cell[0] == '\'') {
		return strings.TrimSpace(cell[1:last])
	}
	return cell
}

func idIn(cell string) string {
	if cell == "NULL" || cell == "null" || cell == `\N` {
		return ""
	}
	return cell
}

func readJSON(in *lines, column string, emit func(id string) bool) error {
	for more := true; more; more = in.next() {
		// sqlite3 -json also has an object a line, but inside an array.
		var object map[string]jsontext.Value
		if err := json.Unmarshal([]byte(strings.Trim(in.text, "[], \t")), &object, jsontext.AllowInvalidUTF8(true)); err != nil {
			return fmt.Errorf("line %d of the list is not one whole JSON object. Export the list again, with one object a line", in.number)
		}
		if isNumber(column) {
			return errors.New("the list is JSON, so --column must be the name of a field")
		}
		names := slices.Sorted(maps.Keys(object))
		index, err := choose(names, column, in.number)
		if err != nil {
			return err
		}
		id := object[names[index]]
		switch id.Kind() {
		case '"':
			id, _ = jsontext.AppendUnquote(nil, id)
		case 'n':
			continue
		case '0': // its digits are the ID
		default:
			return fmt.Errorf("line %d of the list has %.40q where an ID should be. Check --column", in.number, id)
		}
		if !emit(strings.TrimSpace(string(id))) {
			break
		}
	}
	return nil
}

// choose finds the user's column among the cells of a row that may be a header.
func choose(names []string, column string, line int) (int, error) {
	if column == "" && len(names) == 1 {
		return 0, nil
	}
	shown := names[:min(len(names), 12)]
	if column == "" {
		return 0, fmt.Errorf("line %d of the list has %d columns: %.40q. Say which holds the event IDs with --column, by its name or its number from 1. "+
			`If each whole line is an ID, add a first line that says "id"`, line, len(names), shown)
	}
	if n, _ := strconv.Atoi(column); n >= 1 && n <= len(names) {
		return n - 1, nil
	}
	matches := func(name string) bool { return name == column }
	if !slices.ContainsFunc(names, matches) {
		matches = func(name string) bool { return strings.EqualFold(name, column) }
	}
	index := slices.IndexFunc(names, matches)
	switch {
	case index < 0 || isNumber(column):
		return 0, fmt.Errorf("line %d of the list has no column %.40q. It has %.40q. Give --column one of those names, or a number from 1 if the list has no header. "+
			"If that line is a title, take it out", line, column, shown)
	case slices.ContainsFunc(names[index+1:], matches):
		return 0, fmt.Errorf("line %d of the list has more than one column %.40q. Give --column the number of the right one, from 1", line, column)
	}
	return index, nil
}

func isNumber(column string) bool {
	_, err := strconv.Atoi(column)
	return err == nil
}
