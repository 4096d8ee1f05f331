package confirm

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/catchup/catchup/store/queue"
)

var now = time.Date(2026, 8, 28, 10, 0, 0, 0, time.UTC)

const day = 24 * time.Hour

func ago(d time.Duration) time.Time { return now.Add(-d) }

// A question is an absent event of an hour ago, of a type that the application has, which it remembers for 30 days.
type question struct {
	Rules
	f       queue.Facts
	t       queue.Type
	present bool
}

func accepted(times int) func(*question) {
	return func(q *question) {
		q.f.State, q.f.Accepted, q.f.AcceptedAt, q.f.Lacked = queue.Accepted, times, ago(5*time.Minute), true
	}
}

func in(state queue.State) func(*question) { return func(q *question) { q.f.State = state } }

var (
	present     = func(q *question) { q.present = true }
	old         = func(q *question) { q.f.Time = ago(31 * day) }
	unknownType = func(q *question) { q.t.Had = false }
	keyed       = func(q *question) { q.Key, q.f.Key = "data.id", "k" }
	sharedKey   = func(q *question) { keyed(q); q.f.KeyShared = true }
	replayed    = func(q *question) { q.f.State, q.f.Requested = queue.Waiting, true }
	direct      = func(q *question) { q.f.Direct = true }
	webhook     = func(q *question) { q.f.ByWebhook, q.f.Attempted = true, true }
	audit       = func(q *question) { q.Audit = true }
	list        = func(q *question) { q.Audit, q.List = true, true }
	force       = func(q *question) { q.Force = true }
	justNow     = func(q *question) { q.f.AcceptedAt = ago(time.Minute) }
	tried       = func(q *question) { q.t.TriedSeq = q.f.Seq }
	dismissed   = func(q *question) { q.f.State, q.f.Reason = queue.Cancelled, queue.TooOld }
)

func absentAt(d time.Duration) func(*question) { return func(q *question) { q.f.AbsentAt = ago(d) } }

func TestWhatBecomesOfADelivery(t *testing.T) {
	type given = []func(*question)
	for name, row := range map[string]struct {
		given
		want string
	}{
		"absent":                         {nil, "pending, send"},
		"present":                        {given{present}, "confirmed"},
		"present while its retry waits":  {given{in(queue.Waiting), present}, "confirmed"},
		"absent while its retry waits":   {given{in(queue.Waiting)}, "waiting, send"},
		"present when replayed":          {given{replayed, present}, "confirmed"},
		"replayed though confirmed":      {given{replayed, direct, present}, "waiting, send"},
		"a webhook that was had already": {given{in(queue.Pending), direct, present}, "confirmed"},
		"dead":                           {given{in(queue.Dead)}, "dead"},
		"dead, and present after all":    {given{in(queue.Dead), present}, "confirmed"},
		"dead at an audit":               {given{in(queue.Dead), audit}, "pending, send"},

		"absent after a 2xx":               {given{accepted(1)}, "pending, send"},
		"absent within the grace of a 2xx": {given{accepted(1), justNow}, "accepted"},
		"absent after two":                 {given{accepted(2)}, "lacking"},
		"absent after two, at an audit":    {given{accepted(2), audit, force}, "lacking"},
		"still lacking":                    {given{in(queue.Lacking)}, "lacking"},
		"no longer lacking":                {given{in(queue.Lacking), present}, "confirmed"},
		"pruned":                           {given{func(q *question) { q.f.Pruned = true }}, "lacking"},
		"gone after it was confirmed":      {given{in(queue.Confirmed)}, "pending, send"},
		"gone again and again":             {given{accepted(2), in(queue.Confirmed)}, "lacking"},

		"old":                                {given{old}, "held old"},
		"old and present":                    {given{old, present}, "confirmed"},
		"old, and absent all along":          {given{old, absentAt(29 * day)}, "pending, send"},
		"old, and not asked about for long":  {given{old, absentAt(31 * day), in(queue.Waiting)}, "held old"},
		"old and replayed":                   {given{old, replayed}, "waiting, send"},
		"old, replayed, and absent after it": {given{old, replayed, accepted(1)}, "held old"},
		"held, and have-for was raised":      {given{func(q *question) { q.f.State, q.f.Reason = queue.Held, queue.TooOld }}, "pending, send"},
		"dismissed":                          {given{dismissed, audit}, "cancelled old"},
		"dismissed, and then forced":         {given{dismissed, audit, force}, "pending, send"},
		"too old to send at all":             {given{old, func(q *question) { q.MaxAge = day }}, "pending, send"},

		"an unknown type":                    {given{unknownType}, "held type"},
		"an unknown type that was selected":  {given{unknownType, func(q *question) { q.AnyType = true }}, "pending, send"},
		"the trial of an unknown type":       {given{unknownType, tried}, "pending, send"},
		"a trial that stayed absent":         {given{unknownType, tried, accepted(1)}, "held type"},
		"a type that was dismissed":          {given{unknownType, func(q *question) { q.t.Dismissed = true }}, "ignored type"},
		"a webhook's retry of unknown type":  {given{unknownType, webhook, in(queue.Waiting)}, "waiting, send"},
		"a webhook of one that didn't stay":  {given{unknownType, webhook, accepted(1)}, "held type"},
		"old, of a dismissed but known type": {given{old, func(q *question) { q.t.Dismissed = true }}, "held old"},

		"a key that is absent":                                {given{keyed}, "pending, send"},
		"a key that is missing":                               {given{keyed, func(q *question) { q.f.Key = "" }}, "held no_key"},
		"a shared key that is present":                        {given{sharedKey, present}, "held shared_key"},
		"a shared key that was replayed":                      {given{sharedKey, present, replayed}, "waiting, send"},
		"a key that came to be shared after it was requested": {given{sharedKey, present, replayed, func(q *question) { q.f.AbsentAt = q.f.Time }}, "held shared_key"},
		"a shared key that was accepted":                      {given{sharedKey, replayed, accepted(1)}, "accepted"},
		"a key that vanished":                                 {given{keyed, in(queue.Confirmed)}, "lacking gone"},
		"the same, at a later audit":                          {given{keyed, audit, func(q *question) { q.f.State, q.f.Reason = queue.Lacking, queue.Gone }}, "lacking gone"},

		"a list's first resend":       {given{list, accepted(1), justNow, func(q *question) { q.f.Lacked = false }}, "pending, send"},
		"a list right after a resend": {given{list, accepted(1), justNow}, "accepted"},
		"before a list":               {given{list, in(""), old}, "held before_list"},
		"a backlog before a list":     {given{list, old, unknownType, in(queue.Pending)}, "pending, send"},
	} {
		q := question{
			Rules: RulesFor(queue.Settings{Records: queue.Records{For: 30 * day, Grace: 2 * time.Minute}}, now),
			f:     queue.Facts{Seq: 7, State: queue.Unasked, Time: ago(time.Hour)}, t: queue.Type{Had: true},
		}
		for _, change := range row.given {
			change(&q)
		}
		d := q.Decide(&q.f, q.present, q.t)
		got := strings.TrimSpace(string(d.State) + " " + string(d.Reason))
		if d.Send {
			got += ", send"
		}
		assert.Equal(t, row.want, got, name)
		assert.True(t, d.AskAt.IsZero() || d.AskAt.After(now), "%s: the round would never end", name)
	}
}

func TestWhereALossEnds(t *testing.T) {
	// Each letter is an event, the most recently confirmed first: + is present, - gone, and o gone and old. A bar begins an earlier round.
	for _, row := range []struct {
		needed          int
		events          string
		lost, forgotten []int64
		hasEnd          bool
	}{
		{5, "---+++++|+|-", []int64{0, 1, 2}, nil, true},
		{5, "-+--+++++", []int64{0, 2, 3}, nil, true},
		{5, "--+++++-+o", []int64{0, 1, 7}, []int64{9}, true},
		{5, "--++++", []int64{0, 1}, nil, false},
		{1, "+-+", []int64{1}, nil, true},
		{1, "++ooo", []int64{2, 3, 4}, nil, false},
		{1, "-oo+", []int64{0, 1, 2}, nil, true},
	} {
		search, round, seq := lossSearch{remembers: ago(day), needed: row.needed}, now, int64(0)
		for _, letter := range row.events {
			if letter == '|' {
				round = round.Add(-5 * time.Minute)
				continue
			}
			f := queue.Facts{Seq: seq, ConfirmedAt: round, Time: round.Add(-3 * time.Minute)}
			if seq++; letter == 'o' {
				f.Time = ago(2 * day)
			}
			if !search.step(&f, letter == '+') {
				break
			}
		}
		assert.Equal(t, []any{row.lost, row.forgotten, row.hasEnd}, []any{search.lost, search.forgotten, search.hasEnd()}, row.events)
	}
}

func TestAKeyIsTheTextOrTheNumberAtItsPath(t *testing.T) {
	payload := []byte(`{"data":{"id":"a\u00e9","n":9007199254740993,"lines":[{"id":"x"}],"0":"zero","on":true,"none":null}}`)
	for path, want := range map[string]string{
		"data.id": "aé", "data.n": "9007199254740993", "data.lines.0.id": "x", "data.0": "zero",
		"data.lines.1.id": "", "data.on": "", "data.none": "", "data": "", "data.id.more": "", "Data.id": "",
	} {
		a := asker{Checker: Checker{Settings: queue.Settings{Records: queue.Records{Key: path}}}}
		assert.Equal(t, want, a.keyOf(payload), path)
	}
}
