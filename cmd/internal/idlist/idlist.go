// Package idlist reads the list of event IDs that an application exported: one ID a line,
// the output of psql, mysql or sqlite3, CSV, or JSON.
package idlist

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/catchup/catchup/schema/bom"
	"github.com/catchup/catchup/schema/lazy"
)

// namesShown is how many columns an error lists.
const namesShown = 12

var (
	usualName = lazy.Regexp(`(?i)^((event|webhook|message)[-_. ]?)?ids?$`)
	// postgresArray matches a first value, under any header, that is a list in braces. It may go on past the text that is matched.
	postgresArray = lazy.Regexp(`^\s*(\w+ *\r?\n\s*(-+\s+)?)?"?\{[^\s{}:,]+,[^{}\n]*(\}"? *\r?\n|\}?"?$)`)
	// rounded is a long number as a spreadsheet saves it.
	rounded = lazy.Regexp(`^\d([.,]\d+)?[Ee]\+\d+$`)
)

// Read yields each ID in the list, repeats included. After an error it yields nothing more. The column is a name
// in any letter case, a number from 1, a dotted path into JSON, or empty for a list with only one.
func Read(r io.Reader, column string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		var refusal error
		wanted := true
		err := read(bufio.NewReader(bom.NewReader(r)), column, func(id string) bool {
			if refusal = checkID(id); refusal != nil {
				return false
			}
			wanted = id == "" || yield(id, nil)
			return wanted
		})
		if err = cmp.Or(refusal, err); err != nil && wanted {
			yield("", err)
		}
	}
}

func read(r *bufio.Reader, column string, emit func(id string) bool) (err error) {
	start, err := r.Peek(r.Size())
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return brokeOff(err)
	case bytes.IndexByte(start, 0) >= 0:
		return errors.New("the list is not plain text. It may be compressed, a spreadsheet, or UTF-16 with no byte-order mark. Save it again as UTF-8 text or CSV")
	case postgresArray().Match(start):
		return errors.New("the list has several IDs in braces, as PostgreSQL prints an array. Export it again with one row for each ID")
	case jsonStart().Match(start):
		return readJSON(r, column, emit)
	}
	in := newLines(r)
	switch {
	case !in.next():
		return in.err
	case strings.Contains(strings.TrimSpace(in.text), "\r"):
		return errors.New("the list's lines end in a carriage return alone. Save it again with Unix or Windows line endings")
	}
	err = readTable(in, column, emit)
	return cmp.Or(in.err, err) // input that broke off also looks malformed
}

// checkID refuses an ID that an export has mangled. Its event would otherwise count as lacking, and be sent again.
func checkID(id string) error {
	isPlain := true
	for i := range len(id) { // this loop is several times faster than the checks below
		isPlain = isPlain && ',' < id[i] && id[i] < '{' && id[i] != ';'
	}
	switch {
	case isPlain:
	case rounded().MatchString(id):
		return fmt.Errorf("the list has %.40q, which is an ID that a spreadsheet has rounded. Export it again, with the IDs as text", id)
	case strings.ContainsFunc(id, unicode.IsControl):
		return fmt.Errorf("the list has %.40q, with a control character such as a tab or a colour code. Export it again with only the event IDs", id)
	case strings.Contains(id, `"`):
		return fmt.Errorf("the list has %.40q, which looks like a piece of JSON or CSV. Take out any title or comment above the list", id)
	case strings.HasSuffix(id, ",") || strings.HasSuffix(id, ";"):
		return fmt.Errorf("the list has %.40q, which ends in a separator. Export it again with only the event IDs, one to a line", id)
	}
	return nil
}

func brokeOff(err error) error { return fmt.Errorf("the list could not be read to its end: %w", err) }

// readTable begins at the current line.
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
	firstLine := in.number
	more := in.next()
	isHeader := in.followsRule || usualName().MatchString(names[index]) || (column != "" && !isNumber(column))
	if !isHeader && rows.separator == "" && hasBareSpace(first[0]) {
		if more && usualName().MatchString(unquote(in.text)) { // the first line was a title
			return readTable(in, column, emit)
		}
		return spaceIn(firstLine, first[0])
	}
	if !isHeader && !emit(idIn(names[index])) {
		return nil
	}
	for ; more; more = in.next() {
		cells, err := rows.cells()
		if err != nil {
			return err
		}
		if len(cells) != len(names) || (!isHeader && rows.separator == "" && rows.hasSeparator()) {
			return fmt.Errorf("line %d of the list has a different number of columns from the first row, which has %d. "+
				`It is cut off, the first row is a title, or a value holds the separator. Export only the event IDs, under a first line that says "id"`, in.number, len(names))
		}
		if !isHeader && rows.separator == "" && hasBareSpace(cells[0]) {
			return spaceIn(in.number, cells[0])
		}
		if !emit(idIn(unquote(cells[index]))) {
			break
		}
	}
	return nil
}

// hasBareSpace reports whether a cell has a space inside it, and no quotes to show that it is one value.
func hasBareSpace(cell string) bool {
	cell = strings.TrimSpace(cell)
	return strings.Contains(cell, " ") && (unquote(cell) == cell || strings.Count(cell, cell[:1]) > 2)
}

func spaceIn(line int, text string) error {
	return fmt.Errorf("line %d of the list has a space, so %.60q may be an error message, a title or several IDs. Export only the event IDs, one to a line. "+
		`If each whole line is an ID, add a first line that says "id"; --yes doesn't override this`, line, strings.TrimSpace(text))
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

// choose finds the user's column among the cells of a row that may be a header.
func choose(names []string, column string, line int) (int, error) {
	if column == "" && len(names) == 1 {
		return 0, nil
	}
	shown := names[:min(len(names), namesShown)]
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
