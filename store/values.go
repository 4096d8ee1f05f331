package store

import (
	"cmp"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/catchup/catchup/schema"
)

const timeLayout = "2006-01-02T15:04:05.000000Z07:00"

// stamp returns a time as the tables hold it, with NULL for the zero time.
func stamp(t time.Time) driver.Value {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format(timeLayout)
}

// sortTime returns the time by which an event is ordered and filtered.
func sortTime(event schema.Event, arrived time.Time) int64 {
	return cmp.Or(event.CreatedAt, arrived).UnixMicro()
}

// orNull returns text, with NULL for "".
func orNull(text string) driver.Value {
	if text == "" {
		return nil
	}
	return text
}

// timeColumn scans what stamp wrote.
type timeColumn struct{ into *time.Time }

func (c timeColumn) Scan(value any) (err error) {
	switch value := value.(type) {
	case nil:
		*c.into = time.Time{}
	case time.Time:
		*c.into = value.UTC()
	case string:
		*c.into, err = time.Parse(time.RFC3339, value)
	default:
		err = fmt.Errorf("a %T is not a time", value)
	}
	return err
}

// foreignTime scans a time that someone else wrote. One that can't be read is zero.
type foreignTime timeColumn

func (c foreignTime) Scan(value any) error {
	if timeColumn(c).Scan(value) != nil || c.into.Year() < 1 || c.into.Year() > 9999 {
		*c.into = time.Time{}
	}
	return nil
}

// maxLabel is how many bytes of a type or subject its column holds. PostgreSQL can't index long text.
const maxLabel = 512

func label(text string) string {
	if len(text) <= maxLabel {
		return text
	}
	return strings.ToValidUTF8(text[:maxLabel], "")
}

func jsonArray[T string | int64](values []T) string {
	text, _ := json.Marshal(append([]T{}, values...)) // can't fail for these types
	return string(text)
}

// globs are patterns in which only * and ? are special. None matches everything.
type globs []string

// spelt returns them in an engine's notation.
func (g globs) spelt(notation *strings.Replacer) (patterns []string) {
	if len(g) == 0 {
		g = globs{"*"}
	}
	for _, glob := range g {
		patterns = append(patterns, notation.Replace(glob))
	}
	return patterns
}
