package client

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// RetryAfter returns the wait that an answer's Retry-After asks for, in seconds or as a date. It is zero if there is none.
func RetryAfter(header http.Header) time.Duration {
	const mostSeconds = 1e9 // much more would overflow a Duration
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return timeUntil(date, header)
	}
	if seconds, _ := strconv.ParseFloat(value, 64); seconds > 0 {
		return time.Duration(min(seconds, mostSeconds) * float64(time.Second))
	}
	return 0
}

// askedWait returns the wait that a refusal asks for, and whether its cause is a rate limit.
func askedWait(refusal *StatusError, header http.Header) (wait time.Duration, rateLimited bool) {
	tooMany := refusal.Code == http.StatusTooManyRequests
	switch remaining := rateLimitHeader(header, "Remaining"); {
	case !tooMany && refusal.Code != http.StatusForbidden:
		return RetryAfter(header), false
	case header.Get("Retry-After") != "":
		return RetryAfter(header), true
	case remaining == "0", remaining == "" && tooMany:
		return untilReset(header), true
	case strings.Contains(strings.ToLower(refusal.Body), "rate limit"):
		return time.Minute, true // GitHub's secondary limits may have no header
	}
	return 0, tooMany
}

func rateLimitHeader(header http.Header, name string) string {
	return cmp.Or(header.Get("X-Ratelimit-"+name), header.Get("X-Rate-Limit-"+name), header.Get("Ratelimit-"+name))
}

// untilReset reads a Unix time, a date or a number of seconds. It is zero if the answer has none.
func untilReset(header http.Header) time.Duration {
	const leastUnixTime = 1e9
	value := rateLimitHeader(header, "Reset")
	if date, err := http.ParseTime(value); err == nil {
		return timeUntil(date, header)
	}
	seconds, err := strconv.ParseUint(value, 10, 34)
	switch {
	case err != nil:
		return 0
	case seconds < leastUnixTime:
		return time.Duration(seconds) * time.Second
	}
	return timeUntil(time.Unix(int64(seconds), 0), header)
}

// timeUntil counts from the answer's Date, because the server's clock may not agree with ours.
func timeUntil(until time.Time, header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
