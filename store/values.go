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
	case string:
		*c.into, err = time.Parse(time.RFC3339, value)
	default:
		err = fmt.Errorf("a %T is not a time", value)
	}
	return err
}

// jsonArray is how a list goes into one parameter, for json_each.
func jsonArray[T string | int64](values []T) string {
	text, _ := json.Marshal(append([]T{}, values...)) // can't fail for these types
	return string(text)
}

// globArray is jsonArray for patterns in which only * and ? are special.
func globArray(patterns []string) string {
	escaped := make([]string, len(patterns))
	for i, pattern := range patterns {
		escaped[i] = strings.ReplaceAll(pattern, "[", "[[]")
	}
	return jsonArray(escaped)
}
