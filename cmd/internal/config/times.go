package config

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

var dateThenTime = regexp.MustCompile(`^(\d{4}-\d{1,2}-\d{1,2})[ T]+`)

// fixedTime reads RFC 3339 and its near spellings, or a date, which begins at midnight UTC.
func fixedTime(value string) (time.Time, error) {
	value = dateThenTime.ReplaceAllString(strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(value), "/", "-")), "${1}T")
	value = strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z").Replace(value)
	if t, err := time.Parse("2006-1-2", value); err == nil {
		return t, nil
	}
	for _, layout := range []string{"2006-1-2T15:04:05", "2006-1-2T15:04"} {
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+zone, value); err == nil {
				return t.UTC(), nil
			}
		}
		if _, err := time.Parse(layout, value); err == nil {
			return time.Time{}, errors.New("it has no time zone; add Z for UTC, or an offset such as +02:00")
		}
	}
	return time.Time{}, errors.New("it must be a date or a time, year first, such as 2026-08-28 or 2026-08-28T10:20:00Z")
}

// Time reads a fixed time, or an age such as 7d.
func Time(value string) (time.Time, error) {
	if age, err := Duration(value); err == nil {
		return time.Now().Add(-age), nil
	}
	t, err := fixedTime(value)
	if err != nil {
		return t, errors.New(err.Error() + "; an age such as 7d will do too")
	}
	return t, nil
}
