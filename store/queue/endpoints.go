package queue

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// askEvery is how often the endpoints are listed. More often would use up the provider's quota of requests.
const askEvery = time.Hour

// Endpoints is what a provider has said of the webhook endpoints of one source's account.
type Endpoints struct {
	db     *db.DB
	source string
}

// NewEndpoints is for package store.
func NewEndpoints(d *db.DB, source string) Endpoints { return Endpoints{d, source} }

// An Endpoint is one that the provider lists. Its Target is its URL, spelt as in [Settings].
type Endpoint struct {
	ID, Target string
	Types      []string
	Disabled   bool
}

// An Answer is how one request for the endpoints went.
type Answer struct {
	Endpoints []Endpoint
	// Denied means that the key may not list them, and Failed that the request got no answer to go by.
	Denied, Failed bool
}

// find returns the endpoints with this target, or else the one with this ID.
// Several may share a URL, as during a change of API version.
func (a Answer) find(target, id string) (found []Endpoint, hasURL bool) {
	if found = slices.DeleteFunc(slices.Clone(a.Endpoints), func(e Endpoint) bool { return !strings.EqualFold(e.Target, target) }); len(found) > 0 {
		return found, true
	}
	return slices.DeleteFunc(slices.Clone(a.Endpoints), func(e Endpoint) bool { return e.ID != id }), false
}

func typesOf(endpoints []Endpoint) (types []string) {
	for _, e := range endpoints {
		types = append(types, e.Types...)
	}
	return types
}

// Apply returns a destination's subscription after the answer. Types that were once found stay while their endpoint can't be seen.
func (a Answer) Apply(s Subscription, target string, now time.Time) Subscription {
	found, hasURL := a.find(target, s.Endpoint)
	switch {
	case len(found) > 0:
		s.HasURL = hasURL
		return s.withFound(typesOf(found), now)
	case a.Failed, s.Found, s.Endpoint != ByURL && !a.Denied:
		return s
	}
	return s.withFound(nil, now)
}

// EndpointStatus is how a source's endpoints stand.
type EndpointStatus struct {
	AskedAt time.Time
	// Disabled is the ID of an endpoint in use that the provider has disabled, as was first seen at DisabledSince.
	Disabled      string
	DisabledSince time.Time

	hook string
	// expected holds the types that can count as missed. Events up to the arrival markedTo have been marked according to it.
	expected Subscription
	markedTo int64
}

// ReadEndpointStatus returns the status of a source's endpoints. It is zero if the provider was never asked.
func ReadEndpointStatus(r *db.Reader, source string) (s EndpointStatus) {
	r.Query(db.Into(db.Time(&s.AskedAt), &s.Disabled, db.Time(&s.DisabledSince), &s.hook, &s.expected, &s.markedTo),
		`SELECT asked_at, disabled, disabled_since, hook, expected, marked_to FROM endpoints WHERE source = $1`, source)
	return s
}

// IsDue reports whether to ask the provider: every hour, and at once while a hook or a destination awaits its first answer.
// The hook is the ID of the endpoint that the user named, or empty.
func (e Endpoints) IsDue(ctx context.Context, hook string) (bool, error) {
	task := e.db.Task(ctx)
	s, destinations := ReadEndpointStatus(task.Reader, e.source), ReadDestinations(task.Reader, e.source)
	isInUse := hook != "" || len(destinations) > 0 || s.Disabled != "" || s.expected.Found
	isAwaited := hook != s.hook || slices.ContainsFunc(destinations, func(d Destination) bool { return d.Subscription.IsAwaited() })
	return isInUse && (isAwaited || time.Since(s.AskedAt).Abs() >= askEvery), task.Err()
}

// Save records an answer, and routes the events again for each destination whose types it
// changes. It reports whether a destination still awaits its first answer.
func (e Endpoints) Save(ctx context.Context, hook string, a Answer) (isAwaited bool, _ error) {
	err := e.db.Write(ctx, e.source, func(t *db.Tx) {
		s := ReadEndpointStatus(t.Reader, e.source)
		named, _ := a.find("", hook)
		inUse := [][]Endpoint{named}
		isAwaited = false
		for _, d := range ReadDestinations(t.Reader, e.source) {
			own, _ := a.find(d.Target, "")
			if inUse = append(inUse, own); d.Subscription.Endpoint == "" {
				continue
			}
			now := a.Apply(d.Subscription, d.Target, t.Now)
			isAwaited = isAwaited || now.IsAwaited()
			t.Exec(`UPDATE destinations SET subscription = $2 WHERE number = $1`, d.Number, now.AsStored())
			if !now.selectsAs(d.Subscription) {
				routeFromStart(t, d)
				Revise(t, e.source, d.Name)
			}
		}
		if !a.Failed {
			s.follow(inUse, t.Now)
		}
		if a.Denied || hook == "" || len(named) > 0 {
			s.hook = hook
		}
		t.Exec(`INSERT INTO endpoints (source, asked_at, disabled, disabled_since, hook, expected, marked_to) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (source) DO UPDATE SET asked_at = $2, disabled = $3, disabled_since = $4, hook = $5, expected = $6, marked_to = $7`,
			e.source, db.Stamp(t.Now), s.Disabled, db.Stamp(s.DisabledSince), s.hook, s.expected.AsStored(), s.markedTo)
	})
	return isAwaited, err
}

// follow updates the status from the endpoints in use. inUse has the endpoint that the
// user named first, and then those at each destination's URL.
func (s *EndpointStatus) follow(inUse [][]Endpoint, now time.Time) {
	disabled := ""
	for _, same := range slices.Backward(inUse) {
		if len(same) > 0 && !slices.ContainsFunc(same, func(e Endpoint) bool { return !e.Disabled }) {
			disabled = same[0].ID
		}
	}
	if disabled != s.Disabled {
		s.Disabled, s.DisabledSince = disabled, now
	}

	types, was := typesOf(inUse[0]), s.expected
	if len(types) == 0 {
		types = typesOf(slices.Concat(inUse...))
	}
	if s.expected = s.expected.withFound(types, now); !s.expected.selectsAs(was) {
		s.markedTo = 0
	}
}

// MarkUnsubscribed marks the events of types that no endpoint in use takes, so that
// they don't count as missed. It returns how many it marked.
func (e Endpoints) MarkUnsubscribed(ctx context.Context) (marked int, _ error) {
	task := e.db.Task(ctx)
	behind := db.Value[bool](task.Reader, `SELECT marked_to < `+db.LastArrival(`$1`)+` FROM endpoints WHERE source = $1`, e.source)
	for behind && task.Err() == nil {
		more := 0
		task.Write(e.source, func(t *db.Tx) {
			s := ReadEndpointStatus(t.Reader, e.source)
			upTo := db.Value[int64](t.Reader, `SELECT coalesce(max(arrival), 0) FROM (SELECT e.arrival AS arrival FROM events e INDEXED BY events_by_arrival
				WHERE e.source = $1 AND e.arrival > $2 ORDER BY 1 LIMIT $3) AS next`, e.source, s.markedTo, db.RowsPerWrite)
			if behind = upTo > 0; !behind {
				return
			}
			args := db.Args{e.source, s.markedTo, upTo}
			these, isExpected := `e.source = $1 AND e.arrival > $2 AND e.arrival <= $3 AND `, s.expected.condition(&args)
			more = setUnsubscribed(t, true, these+`e.missed AND NOT `+isExpected, args...)
			setUnsubscribed(t, false, these+`e.unsubscribed AND `+isExpected, args...)
			t.Exec(`UPDATE endpoints SET marked_to = $2 WHERE source = $1`, e.source, upTo)
		})
		marked += more
	}
	return marked, task.Err()
}

// EndUnsubscribed moves events e from unsubscribed back to missed. Call it when their
// webhook arrives, which then clears missed as usual. The source is $1.
func EndUnsubscribed(t *db.Tx, events string, args ...any) {
	setUnsubscribed(t, false, events+` AND e.unsubscribed`, args...)
}

// setUnsubscribed moves some events e between the missed and the unsubscribed, and returns how many. The source is $1.
func setUnsubscribed(t *db.Tx, to bool, events string, args ...any) int {
	seqs, sign := db.Column[int64](t.Reader, `SELECT e.seq FROM events e WHERE `+events, args...), -1
	if len(seqs) == 0 {
		return 0
	} else if to {
		sign = 1
	}
	t.Exec(`UPDATE events SET unsubscribed = $2, missed = $3 WHERE seq = ANY($1)`, seqs, to, !to)
	t.Exec(`UPDATE counters SET unsubscribed = unsubscribed + $3 * moved.events
		FROM (SELECT sort_time / $4 AS hour, count(*) AS events FROM events WHERE seq = ANY($2) GROUP BY 1) AS moved
		WHERE source = $1 AND counters.hour = moved.hour`, args[0], seqs, sign, db.MicrosPerHour)
	return len(seqs)
}
