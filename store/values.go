package store

import (
	"cmp"
	"database/sql/driver"
	"fmt"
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
