package db

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/catchup/catchup/schema"
)

// Stamp returns a time as the tables hold it, YYYY-MM-DDTHH:MM:SS.ffffffZ, with NULL for the zero time.
func Stamp(t time.Time) driver.Value {
	if t.IsZero() {
		return nil
	}
	// The layout of RFC 3339 is several times as quick as one of our own.
	text := t.UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339)
	seconds := len(text) - len("Z")
	text = strconv.AppendInt(text[:seconds], int64(1e6+t.Nanosecond()/1000), 10)
	text[seconds] = '.'
	return string(append(text, 'Z'))
}

// SortTime returns the time by which an event is ordered and filtered.
func SortTime(event schema.Event, arrived time.Time) int64 {
	return cmp.Or(event.CreatedAt, arrived).UnixMicro()
}

// OrNull returns text, with NULL for "".
func OrNull(text string) driver.Value {
	if text == "" {
		return nil
	}
	return text
}

type scanFunc func(value any) error

func (scan scanFunc) Scan(value any) error { return scan(value) }

// Time scans what Stamp wrote.
func Time(into *time.Time) sql.Scanner {
	return scanFunc(func(value any) (err error) {
		switch value := value.(type) {
		case nil:
			*into = time.Time{}
		case time.Time:
			*into = value.UTC()
		case string:
			*into, err = time.Parse(time.RFC3339, value)
		default:
			err = fmt.Errorf("a %T is not a time", value)
		}
		return err
	})
}

// OutsideTime scans a time that another program wrote. One that can't be read is zero.
func OutsideTime(into *time.Time) sql.Scanner {
	return scanFunc(func(value any) error {
		if Time(into).Scan(value) != nil || into.Year() < 1 || into.Year() > 9999 {
			*into = time.Time{}
		}
		return nil
	})
}

// Earliest scans Unix microseconds, and keeps the earliest time that it has been given. NULL changes nothing.
func Earliest(into *time.Time) sql.Scanner {
	return scanFunc(func(value any) error {
		var micros sql.NullInt64
		err := micros.Scan(value)
		if t := time.UnixMicro(micros.Int64).UTC(); micros.Valid && (into.IsZero() || t.Before(*into)) {
			*into = t
		}
		return err
	})
}

// MaxLabel is how many bytes of a type or subject its column holds. PostgreSQL can't index long text.
const MaxLabel = 512

// Label cuts a type or a subject to fit its column.
func Label(text string) string {
	if len(text) <= MaxLabel {
		return text
	}
	return strings.ToValidUTF8(text[:MaxLabel], "")
}

// JSONArray spells values as JSON.
func JSONArray[T string | int64](values []T) string {
	text, _ := json.Marshal(append([]T{}, values...)) // can't fail for these types
	return string(text)
}

// Globs are patterns in which only * and ? are special.
type Globs []string

// Spelt returns them in an engine's notation.
func (g Globs) Spelt(notation *strings.Replacer) (patterns []string) {
	for _, glob := range g {
		patterns = append(patterns, notation.Replace(glob))
	}
	return patterns
}

// Texts scans what JSONArray wrote.
func Texts(into *[]string) sql.Scanner {
	return scanFunc(func(value any) error {
		text, _ := value.(string)
		return json.Unmarshal([]byte(text), into)
	})
}
