package config

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/catchup/catchup/store"
)

// Forwarding is how a source's events go to the application.
type Forwarding struct {
	// To is nil where they don't.
	To     *url.URL
	Secret Secret
	// Sign is "native" or "standard".
	Sign string

	Filter     store.Filter
	AllHistory bool

	RetryWaits  []time.Duration
	Timeout     time.Duration
	Concurrency int
	Rate        float64
}

// ForwardingSettings returns the names of the --forward-* settings.
func ForwardingSettings() []string { return namesOf(new(Forwarding).settings()) }

func (f *Forwarding) settings() []setting {
	return []setting{
		{"forward-to", "", "POST each stored event to this `URL`, signed with CATCHUP_FORWARD_SECRET", bind(&f.To, optionalURL)},
		{"forward-since", "", "forward events from this fixed `TIME` on, or all; --forward-to needs it", f.setSince},
		{"forward-type", "", "forward only the types that match a `GLOB`; may be repeated", bind(&f.Filter.Types, List)},
		{"forward-skip-delivered", "", "don't forward what the provider's log calls delivered elsewhere", bind(&f.Filter.SkipDelivered, onOrOff)},
		{"forward-sign", "native", "sign in this `SCHEME`: native, the source's own, or standard, for Standard Webhooks", bind(&f.Sign, OneOf("native", "standard"))},
		{"forward-retry", "10s,1m,5m,30m,2h,12h,24h", "the `WAITS` before each retry, or none; after the last, an event is dead", bind(&f.RetryWaits, waits)},
		{"forward-timeout", "10s", "give up on an attempt after this `DURATION`", bind(&f.Timeout, positiveDuration)},
		{"forward-concurrency", "8", "make up to `N` attempts at once, one for each subject", bind(&f.Concurrency, between(1, 1024))},
		{"forward-rate", "", "start up to `N` attempts a second (default: no limit)", bind(&f.Rate, perSecond)},
	}
}

func (f *Forwarding) setSince(value string) (err error) {
	if f.AllHistory = strings.EqualFold(value, "all"); f.AllHistory {
		return nil
	}
	if _, err := Duration(value); err == nil {
		return errors.New("it must be a fixed time, or all: an age would move on, and pass over events that are still owed")
	}
	f.Filter.Since, err = fixedTime(value)
	return err
}

func optionalURL(value string) (*url.URL, error) {
	if value == "" {
		return nil, nil
	}
	return WebURL(value)
}

func waits(value string) ([]time.Duration, error) {
	all := []time.Duration{}
	if strings.EqualFold(value, "none") {
		return all, nil
	}
	texts, _ := List(value)
	for _, text := range texts {
		wait, err := Duration(text)
		if err != nil {
			break
		}
		all = append(all, wait)
	}
	if len(all) == 0 || len(all) < len(texts) {
		return nil, errors.New("it must be durations with commas between, such as 10s,1m,2h, or none")
	}
	return all, nil
}

func perSecond(value string) (float64, error) {
	rate, err := strconv.ParseFloat(strings.TrimSuffix(strings.ToLower(value), "/s"), 64)
	if valid := rate == 0 || (rate >= 0.001 && rate <= 1e6); err != nil || !valid {
		return 0, errors.New("it must be a number of attempts a second, such as 50 or 0.5")
	}
	return rate, nil
}
