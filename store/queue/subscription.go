package queue

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// ByURL is the [Subscription.Endpoint] of a destination that follows an endpoint only if that has its URL.
const ByURL = "url"

// A Subscription narrows a filter to the types that the provider sends to one of the account's webhook endpoints.
// Its zero value narrows nothing. Only [Endpoints.Save] changes what is recorded of the provider's answers.
type Subscription struct {
	// Endpoint is [ByURL], or the ID of the endpoint to follow if none has the destination's URL.
	Endpoint string `json:"-"`
	// Spans are nil until the provider has answered. Until then no event from the log is routed.
	Spans []Span `json:"spans"`
	// Found means that the endpoint has been in an answer, and HasURL that it has the destination's URL.
	Found  bool `json:"found"`
	HasURL bool `json:"has_url"`
	// KnownAt is when the types were last known to be right.
	KnownAt time.Time `json:"known_at"`
}

// A Span has types that were enabled between two times, in Unix microseconds. The type "*" stands for all.
// A type has a span of its own from when it was enabled, so that its older events aren't sent.
type Span struct {
	Types []string `json:"types"`
	From  int64    `json:"from"`
	Until int64    `json:"until"`
}

const (
	stillEnabled = math.MaxInt64
	// clockMargin allows for the provider's clock, which dates the events.
	clockMargin = 5 * time.Minute
)

func (s Span) hasAll() bool { return slices.Contains(s.Types, "*") }

// IsAwaited reports whether the provider has yet to say which types it sends.
func (s Subscription) IsAwaited() bool { return s.Endpoint != "" && s.Spans == nil }

// enabled returns the types that the endpoint takes now.
func (s Subscription) enabled() (types []string) {
	for _, span := range s.Spans {
		if span.Until == stillEnabled {
			types = append(types, span.Types...)
		}
	}
	return asSet(types)
}

// Widest returns a subscription that selects everything which this one might select after the provider's next answer.
func (s Subscription) Widest() Subscription {
	if !s.Found {
		return Subscription{}
	}
	s.Spans = append(slices.Clone(s.Spans), Span{[]string{"*"}, s.KnownAt.Add(-clockMargin).UnixMicro(), stillEnabled})
	return s
}

// withFound returns the subscription after an answer with these types. No types means all. The first
// types found apply to all of history. A later change may have happened at any time since the previous
// answer, so both the old and the new types apply to that interval.
func (s Subscription) withFound(types []string, now time.Time) Subscription {
	was, since := s, s.KnownAt
	if s.KnownAt, s.Found = now, len(types) > 0; !s.Found {
		types = []string{"*"}
	}
	if !was.Found {
		s.Spans = []Span{{asSet(types), math.MinInt64, stillEnabled}}
		return s
	}
	if since.After(now) { // the clock was ahead
		since = now.Add(-askEvery)
	}
	add := func(types []string, from, until int64) {
		if len(types) > 0 {
			s.Spans = append(s.Spans, Span{types, from, until})
		}
	}
	s.Spans = []Span{}
	for _, span := range was.Spans {
		ended := span.Types
		if span.Until == stillEnabled {
			ended, span.Until = without(span.Types, types), now.Add(clockMargin).UnixMicro()
		}
		add(without(span.Types, ended), span.From, stillEnabled)
		add(ended, span.From, span.Until)
	}
	add(without(asSet(types), was.enabled()), since.Add(-clockMargin).UnixMicro(), stillEnabled)
	return s
}

func without(types, others []string) []string {
	return slices.DeleteFunc(slices.Clone(types), func(t string) bool { return slices.Contains(others, t) })
}

// condition returns the SQL for the events e that the endpoint subscribed to. If the endpoint's URL isn't the
// destination's, its webhooks come to catchup, and every event that they bring is selected too.
func (s Subscription) condition(args *db.Args) string {
	if s.Spans == nil {
		return `true`
	}
	either := []string{`e.origin <> 'log'`}
	if s.HasURL {
		either[0] = `false`
	}
	for _, span := range s.Spans {
		within := `+e.sort_time BETWEEN ` + args.Add(span.From) + ` AND ` + args.Add(span.Until)
		if !span.hasAll() {
			within += ` AND coalesce(e.type, '') = ANY(` + args.Add(span.Types) + `)`
		}
		either = append(either, within)
	}
	return `(` + strings.Join(either, ` OR `) + `)`
}

// selects is whether an event from the log is routed.
func (s Subscription) selects(eventType string, at int64) bool {
	return s.Endpoint == "" || slices.ContainsFunc(s.Spans, func(span Span) bool {
		return span.From <= at && at <= span.Until && (span.hasAll() || slices.Contains(span.Types, eventType))
	})
}

func (s Subscription) selectsAs(other Subscription) bool {
	return s.IsAwaited() == other.IsAwaited() && s.HasURL == other.HasURL && slices.EqualFunc(s.Spans, other.Spans, func(a, b Span) bool {
		return a.From == b.From && a.Until == b.Until && slices.Equal(a.Types, b.Types)
	})
}

// Scan reads what asStored wrote.
func (s *Subscription) Scan(value any) error {
	text, _ := value.(string)
	return json.Unmarshal([]byte(text), s)
}

// AsStored returns the text that Scan reads.
func (s Subscription) AsStored() string {
	text, _ := json.Marshal(s) // can't fail for these types
	return string(text)
}
