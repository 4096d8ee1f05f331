package jsonscan

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// timeLayouts begin with RFC 3339's. Each takes a fraction of a second too.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// Time reads an ISO 8601 time, as UTC. A space may stand for its T, and one without a zone is in UTC.
func (s *Scanner) Time() time.Time { return isoTime(s.Text()) }

// ParseTime reads what Time does, and Unix seconds or milliseconds, which it tells apart by their size.
func ParseTime(text string) time.Time {
	const leastMilliseconds, most = 1e11, 1e15 // as seconds, the first would be in the year 5138
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return isoTime(text)
	case number >= leastMilliseconds && number < most:
		return plausible(time.UnixMicro(int64(math.Round(number * 1e3))))
	case number > 0 && number < leastMilliseconds:
		return plausible(time.UnixMicro(int64(math.Round(number * 1e6))))
	}
	return time.Time{}
}

func isoTime(text string) time.Time {
	if t, err := time.Parse(time.RFC3339, text); err == nil { // nearly all are, and tidying the text takes longer than this
		return plausible(t)
	}
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	text = strings.ReplaceAll(strings.TrimSuffix(text, " UTC"), " ", "")
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return plausible(t)
		}
	}
	return time.Time{}
}

// UnixTime is Time, but takes a number of seconds too.
func (s *Scanner) UnixTime() time.Time {
	if s.Kind() != '0' {
		return s.Time()
	}
	seconds, err := strconv.ParseInt(s.Label(), 10, 40)
	if err != nil {
		return time.Time{}
	}
	return plausible(time.Unix(seconds, 0))
}

func plausible(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}
