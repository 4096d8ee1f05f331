package idlist

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// readAll also holds Read to its promises: no empty ID, and nothing after an error.
func readAll(t *testing.T, r io.Reader, column string) (ids []string, failure error) {
	t.Helper()
	for id, err := range Read(r, column) {
		require.NoError(t, failure, "something was yielded after this error")
		if failure = err; err == nil {
			require.NotEmpty(t, id)
			ids = append(ids, id)
		}
	}
	return ids, failure
}

// Each of these holds evt_1 and evt_2.
var formats = []struct{ name, column, text string }{
	{"one a line", "", "evt_1\nevt_2"},
	{"untidy", "", "\n\tevt_1\t\n \nNULL\n\\N\n\"\"\n\ufeff ' evt_2' \n"},
	{"usual header", "", "\"eventId\"\n\"evt_1\"\n\"evt_2\"\n"},
	{"a title above the header", "", "Handled events\n\nevent_id\nevt_1\nevt_2\n"},
	{"named header", "REF", "ref\nevt_1\nevt_2\n"},
	{"psql", "", "  ref  \n-------\n evt_1\n \n evt_2\n(3 rows)\n\n"},
	{"psql in German", "", "  ref  \n-------\n evt_1\n evt_2\n(2 Zeilen)\n"},
	{"psql with columns", "ref", " note |  ref  \n------+-------\n a,b +| evt_1\n c    | \n d    |\n      | evt_2\n(3 rows)\n"},
	{"psql with Unicode lines", "ref", " n │  ref  \n───┼───────\n 1 │ evt_1\n 2 │ evt_2\n(2 rows)\n"},
	{"psql -A", "ref", "note|ref\n\"a, b|evt_1\n|evt_2\n(2 rows)\n"},
	{"psql -At", "2", "2|evt_1|a, b; c\n3|evt_2|\n"},
	{"COPY with an array", "1", "evt_1\t{a,b}\nevt_2\t{c}\n"},
	{"psql -At with an array", "2", "{a,b}|evt_1\n{c}|evt_2\n"},
	{"psql -t", "2", "  1 | evt_1\n 20 | evt_2\n"},
	{"mysql -t", "", "+-------+\n| ref   |\n+-------+\n| evt_1 |\n| NULL  |\n| evt_2 |\n+-------+\n3 rows in set (0.001 sec)\n"},
	{"mysql -tN", "2", "+---+-------+\n| 1 | evt_1 |\n| 2 | evt_2 |\n+---+-------+\n"},
	{"mysql -B", "ref", "note\tref\n{\"a\":1}\tevt_1\nx\tNULL\n5\" tall\tevt_2\n"},
	{"sqlite3 -column -header", "ref", "note  ref    n\n----  -----  -\né b   evt_1  1\nc     evt_2  2\n"},
	{"sqlite3 -box", "ref", "┌───┬───────┐\n│ n │  ref  │\n├───┼───────┤\n│   │ evt_1 │\n├───┼───────┤\n│ 2 │ evt_2 │\n└───┴───────┘\n"},
	{"sqlite3 -markdown", "ref", "| n |  ref  |\n|---|-------|\n|   | evt_1 |\n| 2 | evt_2 |\n"},
	{"sqlite3 -json", "ref", "[{\"n\":1,\"ref\":\"evt_1\"},\n{\"n\":2,\"ref\":\"evt_2\"}]\n"},
	{"commas", "event_id", ",,\nnote,Event_ID,n\n\"a, \"\"b\"\"\n\n(1 row)\nc\",evt_1,1\n,\n\"x,y\", \"evt_2\",2\n"},
	{"semicolons", "2", "1,5;evt_1\n2;\"evt_2\"\n"},
	{"tabs", "ref", "n\tref\tnote\n\tevt_1\t\"a\tb\nc\"\n\tevt_2\t\n"},
	{"a usual header by number", "2", "n,id\n1,evt_1\n2,evt_2\n"},
	{"names that differ only in case", "id", "ID,id\n1,evt_1\n2,evt_2\n"},
	{"Excel", "ref", "sep=,\na,ref\n1;2,evt_1\n3;4,evt_2\n"},
	{"PowerShell", "", "#TYPE System.Data.DataRow\n\"id\"\n\"evt_1\"\n\"evt_2\"\n"},
	{"JSON lines", "REF", "{\"a\":{\"ref\":1},\"ref\":\"evt_1\"}\n{\"ref\":null}\n{\"ref\":\"evt\\u005f2\"}\n"},
	{"JSON lines with one field", "", "{\"ref\": \"evt_1\"}\n{\"ref\": \"evt_2\"}\n"},
	{"joined JSON lines", "", "{\"ref\":\"evt_1\"}\n\ufeff{\"ref\":\"evt_2\"}\n"},
	{"an indented array", "", "\n[\n  \"evt_1\",\n  null,\n  \"evt_2\"\n]\n"},
	{"an array on one line", "", `["evt_1", "evt_2"]`},
	{"an array of objects on one line", "id", `[{"id":"evt_1","ID":1},{"ID":2,"id":"evt_2"}]`},
	{"an array in an object", "", `{"ids": ["evt_1", "evt_2"]}`},
	{"indented objects", "id", "{\n  \"id\": \"evt_1\"\n}\n{\n  \"id\": \"evt_2\"\n}\n"},
	{"mongoexport", "event.ID", "{\"_id\":{\"$oid\":\"1\"},\"event\":{\"id\":\"evt_1\"}}\n{\"event\":null}\n{\"event\":{\"id\":\"evt_2\"}}\n"},
	{"a DynamoDB scan", "Items.event.S", `{"Items":[{"event":{"S":"evt_1"}},{"n":{"N":"1"},"event":{"S":"evt_2"}}],"Count":2}`},
	{"a name with a dot", "event.id", `{"event.id":"evt_1","even":1} {"event.id":"evt_2"}`},
	{"sqlcmd", "ref", "n           ref\n----------- -----\n          1  evt_1\n          2  evt_2\n\n(2 rows affected)\n"},
	{"JSON strings", "", "\"evt_1\"\nnull\n\"evt_2\"\n"},
}

func TestEveryFormatGivesTheSameIDs(t *testing.T) {
	for _, format := range formats {
		t.Run(format.name, func(t *testing.T) {
			crlf := strings.ReplaceAll(format.text, "\n", "\r\n")
			utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
			require.NoError(t, err)
			for _, text := range []string{format.text, "\ufeff" + crlf, utf16} {
				ids, err := readAll(t, iotest.OneByteReader(strings.NewReader(text)), format.column)
				require.NoError(t, err)
				require.Equal(t, []string{"evt_1", "evt_2"}, ids)
			}
		})
	}
}

func TestWhatCouldBeAnIDIsKept(t *testing.T) {
	for text, want := range map[string][]string{
		"ref\nevt_1\n":                {"ref", "evt_1"},
		"a\nid\n-\n":                  {"a", "id", "-"},
		"id\na,b\nd|e\n'f\n":          {"a,b", "d|e", "'f"},
		"id\na 1\nb 2\n":              {"a 1", "b 2"},
		"\"a 1\"\n'b 2'\n":            {"a 1", "b 2"},
		"id\na|1\nb|2\n":              {"a|1", "b|2"},
		"\"a,1\"\n\"b,2\"\n":          {"a,1", "b,2"},
		"{0a-1b}\n[2]\n":              {"{0a-1b}", "[2]"},
		`"domain\name"`:               {`domain\name`},
		`{"id":12345678901234567890}`: {"12345678901234567890"},
	} {
		ids, err := readAll(t, strings.NewReader(text), "")
		require.NoError(t, err, text)
		assert.Equal(t, want, ids)
	}
}

func TestAnEmptyExportHasNoIDs(t *testing.T) {
	for _, text := range []string{"", "\ufeff\r\n", " ref \n-----\n(0 rows)\n", "id\n", "Empty set (0.00 sec)\n"} {
		ids, err := readAll(t, strings.NewReader(text), "")
		require.NoError(t, err, text)
		assert.Empty(t, ids, text)
	}
}

var mistakes = []struct{ name, column, text, want string }{
	{"several columns", "", "n,ref\n1,a\n", `2 columns: ["n" "ref"]. Say which holds the event IDs with --column`},
	{"several quoted columns", "", "\"n\";\"ref\"\n\"1\";\"a\"\n", `2 columns: ["n" "ref"]`},
	{"several columns with no header", "", "1|a\n", `2 columns: ["1" "a"]`},
	{"several columns and short rows", "", "id,n\na\nb\n", `2 columns: ["id" "n"]`},
	{"several JSON fields", "", `{"n":1,"ref":"a"}`, `the fields ["n" "ref"]. Say which holds the event IDs with --column`},
	{"unsafe names", "", "\x1b[2J," + strings.Repeat("x", 99) + strings.Repeat(",y", 20), `22 columns: ["\x1b[2J" "` + strings.Repeat("x", 40) + `"` + strings.Repeat(` "y"`, 10) + "]."},
	{"unknown name", "id", "n,ref\n", `no column "id". It has ["n" "ref"]`},
	{"number too high", "3", "1|a\n", `no column "3"`},
	{"number too low", "0", "1|a\n", `no column "0"`},
	{"name used twice", "id", "id,id\n", `more than one column "id"`},
	{"old Mac line ends", "", "a\rb\r", "carriage return"},
	{"short row", "id", "id,n\na,1\n\nb\n", "line 4 of the list has a different number of columns from the first row, which has 2"},
	{"long row", "2", "1|a\n2|x|b\n", "line 2 of the list has a different number of columns"},
	{"open quote at the end", "id", "id,n\na,\"1", "line 2 of the list has a quote"},
	{"open quote in the middle", "id", "id,n\na,\"1\nb,\"2\"\n", "line 2 of the list has a quote"},
	{"cut-off box", "", "+----+\n| id |\n+----+\n| a", "line 4 of the list has a different number"},
	{"cut-off JSON line", "id", "{\"id\":1}\n{\"id\":2\n{\"id\":3}\n", "not valid JSON after line 2"},
	{"missing JSON field", "id", "{\"id\":1}\n{}\n", `line 2 of the list has no field "id". It has []`},
	{"JSON by number", "1", `{"id":1}`, "must be the name of a field"},
	{"cut-off array", "", "[\n1,\n2,\n", "cut off or is not valid JSON after line 3"},
	{"Python's list", "", "['a', 'b']", "not valid JSON"},
	{"mongosh", "id", "{ id: 'a' }", "not valid JSON"},
	{"rows as arrays", "", `[["a",1]]`, `line 1 of the list has "[" where`},
	{"JSON that is no ID", "id", `{"id":true}`, `line 1 of the list has "true" where`},
	{"a path that is too short", "event", `{"event":{"S":"a"}}`, `the fields ["event.S"]`},
	{"a path that is too long", "event.S", `{"event":"a"}`, `expects an object with "S"`},
	{"a path that leads nowhere", "event.N", `{"event":{"S":"a"}}`, `no field "event.N". It has ["event.S"]`},
	{"a JSON field twice", "id", `{"id":1,"id":2}`, `more than one field "id"`},
	{"a comment above an array", "", "// IDs\n[\n1,\n2\n]\n", `line 1 of the list has a space, so "// IDs" may be`},
	{"an export that failed", "", "psql: error: connection refused\n", `"psql: error: connection refused" may be an error message`},
	{"a header above an array", "", "id\n[\n\"a\",\n\"b\"\n]\n", "a piece of JSON or CSV"},
	{"two IDs on a later line", "", "a\nb;c\n", "line 2 of the list has a different number of columns"},
	{"IDs with spaces between", "", "a b c\n", "line 1 of the list has a space"},
	{"IDs with spaces between on a later line", "", "a\nb c\nd\n", "line 2 of the list has a space"},
	{"quoted IDs with spaces between", "", "a\n'b' 'c'\n", "line 2 of the list has a space"},
	{"a title and no header", "", "Handled events\na\nb\n", "line 1 of the list has a space"},
	{"a PostgreSQL array", "", " array_agg \n-----------\n {a,b}\n(1 row)\n", "several IDs in braces"},
	{"a PostgreSQL array by number", "2", "{a,b,c}\n", "several IDs in braces"},
	{"the inside of an SQL list", "", "id\n'a',\n'b'\n", "ends in a separator"},
	{"colour codes", "", "a\n\x1b[31mb\x1b[0m\n", "a control character"},
	{"a rounded number", "", "123\n1.23457E+17\n", "a spreadsheet has rounded"},
	{"UTF-16 with no mark", "", "a\x00\n\x00", "not plain text"},
}

func TestAMistakeIsNamed(t *testing.T) {
	for _, mistake := range mistakes {
		t.Run(mistake.name, func(t *testing.T) {
			_, err := readAll(t, strings.NewReader(mistake.text), mistake.column)
			assert.ErrorContains(t, err, mistake.want)
		})
	}
}

func TestALineMayReachTheLimitButNotPassIt(t *testing.T) {
	longest := "a\n" + strings.Repeat("x", maxLine)
	ids, err := readAll(t, strings.NewReader(longest+"\r\n"), "")
	require.NoError(t, err)
	assert.Len(t, ids, 2)
	_, err = readAll(t, strings.NewReader(longest+"x\nb\n"), "")
	assert.ErrorContains(t, err, "line 2 of the list is longer than the limit of 1 MiB")
}

func TestAnEndlessRowIsRefusedWithoutReadingOn(t *testing.T) {
	for _, test := range []struct{ start, filler, want string }{
		{"id\n", "xxxx", "line 2 of the list is longer"},
		{"id,n\n\"a", "b,2\n", "line 2 of the list has a quote"},
		{"{\"id\":1}\n{\"ID\":[", "12,\n", "line 2 of the list has a value that is longer"},
		{`{"id":"`, "xxxx", "line 1 of the list has a value that is longer"},
	} {
		r := strings.NewReader(test.start + strings.Repeat(test.filler, maxLine))
		_, err := readAll(t, r, "id")
		require.ErrorContains(t, err, test.want)
		assert.Greater(t, r.Len(), 2*maxLine)
	}
}

func TestTheLimitIsOnARowAndNotOnTheList(t *testing.T) {
	for _, row := range []string{`"id","%s"`, `{"id":1,"note":"%s"}`} {
		ids, err := readAll(t, strings.NewReader(strings.Repeat(fmt.Sprintf(row+"\n", strings.Repeat("x", 1024)), 2000)), "id")
		require.NoError(t, err)
		assert.GreaterOrEqual(t, len(ids), 1999)
	}
}

func TestAnArrayMayBeLongerThanALine(t *testing.T) {
	ids, err := readAll(t, strings.NewReader(`{"other":[`+strings.Repeat("1,", maxLine)+`1],"ids":[`+strings.Repeat(`"evt_1",`, maxLine/4)+`"evt_2"]}`), "ids")
	require.NoError(t, err)
	assert.Len(t, ids, maxLine/4+1)
}

func TestAFailedReadIsNotTakenForTheEnd(t *testing.T) {
	broken := errors.New("broken pipe")
	for _, text := range []string{"a\nb\n", `{"id":`, strings.Repeat("a\n", 5000), strings.Repeat("[1]\n", 5000)} {
		_, err := readAll(t, io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken)), "")
		assert.ErrorIs(t, err, broken)
	}
}

func TestTheCallerMayStopEarly(t *testing.T) {
	for _, format := range formats {
		r := io.MultiReader(strings.NewReader(format.text), iotest.ErrReader(io.ErrClosedPipe))
		assert.NotPanics(t, func() {
			for range Read(r, format.column) {
				break
			}
		}, format.name)
	}
}

func FuzzRead(f *testing.F) {
	for _, format := range formats {
		f.Add(format.text, format.column)
	}
	for _, mistake := range mistakes {
		f.Add(mistake.text, mistake.column)
	}
	ordinary := regexp.MustCompile(`evt_\w+`)
	f.Fuzz(func(t *testing.T, text, column string) {
		if _, err := readAll(t, strings.NewReader(text), column); err != nil {
			require.NotRegexp(t, `\p{Cc}|line 0 of`, err.Error())
		}
		want := ordinary.FindAllString(text, -1)
		ids, err := readAll(t, strings.NewReader(strings.Join(want, "\n")), "")
		require.NoError(t, err)
		require.Equal(t, want, ids)
	})
}

func BenchmarkAMillionPlainIDs(b *testing.B) {
	var list strings.Builder
	for n := range 1_000_000 {
		fmt.Fprintf(&list, "evt_%026d\n", n)
	}
	var last string // makes each ID escape, as it does for a real caller
	b.Run("Read", func(b *testing.B) {
		for b.Loop() {
			for id := range Read(strings.NewReader(list.String()), "") {
				last = id
			}
		}
	})
	b.Run("Scanner", func(b *testing.B) {
		for b.Loop() {
			for scanner := bufio.NewScanner(strings.NewReader(list.String())); scanner.Scan(); {
				last = scanner.Text()
			}
		}
	})
	require.NotEmpty(b, last)
}
