package startpoint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

var (
	noon    = time.Date(2026, 8, 28, 12, 0, 0, 0, time.UTC)
	earlier = noon.Add(-time.Hour)
	later   = noon.Add(time.Hour)

	cursor     = ingest.Cursor{Position: ingest.Position{ID: "cursor", Time: noon}, Fingerprint: "key"}
	checkpoint = ingest.Position{ID: "checkpoint", Time: earlier}
	chosen     = ingest.Position{ID: "chosen"}

	sameKey       = schema.Traits{Fingerprint: "key"}
	otherKey      = schema.Traits{Fingerprint: "other key"}
	otherScope    = schema.Traits{Fingerprint: "key", Scope: "other scope", Retention: 24 * time.Hour}
	otherBoth     = schema.Traits{Fingerprint: "other key", Scope: "other scope", Retention: 24 * time.Hour}
	pastRetention = noon.Add(24 * time.Hour)
)

func pageAt(at time.Time) schema.Page {
	entry := schema.Entry{}
	entry.ID, entry.CreatedAt = "entry", at
	return schema.Page{Entries: []schema.Entry{entry}}
}

func TestTheFactsDecideWhereARunStarts(t *testing.T) {
	older, newer := pageAt(earlier), pageAt(later)
	stored, readBefore := Overlap{Received: true}, Overlap{ReadBefore: true}
	gap, openGap := &ingest.Gap{LostCursor: "cursor", From: noon, To: later}, &ingest.Gap{LostCursor: "cursor", From: noon}
	monthOn := noon.Add(31 * 24 * time.Hour)
	keepsAMonth, readLately := schema.Traits{Fingerprint: "key", Retention: 30 * 24 * time.Hour}, cursor
	readLately.CaughtUpAt = monthOn.Add(-time.Hour)
	paused := cursor
	paused.RereadFrom = earlier
	lookedFarBack := paused
	lookedFarBack.CaughtUpAt = earlier.AddDate(0, 0, 10)

	for _, row := range []struct {
		name    string
		request Request
		facts   Facts
		want    Point
		refusal Refusal
	}{
		{
			name:    "a first run sets the cursor",
			request: Request{Traits: sameKey},
			facts:   Facts{Page: newer},
			want:    Point{Page: newer, Restart: true},
		}, {
			name:    "a log that has stayed empty through a long pause has a gap from a lookback before it",
			request: Request{Cursor: ingest.Cursor{CaughtUpAt: noon}, Traits: keepsAMonth, Window: time.Hour},
			facts:   Facts{Now: monthOn},
			want:    Point{Restart: true, Gap: &ingest.Gap{From: earlier}},
		}, {
			name:    "a first run after an ID sets the cursor there",
			request: Request{Traits: sameKey, After: "chosen"},
			facts:   Facts{After: chosen},
			want:    Point{After: chosen, MaybeAhead: true, Restart: true},
		}, {
			name:    "a cursor that the log holds is continued from, whatever the key",
			request: Request{Cursor: cursor, Traits: otherKey},
			facts:   Facts{After: cursor.Position, Page: newer},
			want:    Point{After: cursor.Position, Page: newer},
		}, {
			name:    "a re-read from the start keeps the cursor",
			request: Request{Cursor: cursor, Traits: sameKey, FromStart: true},
			facts:   Facts{Page: older, Overlap: readBefore},
			want:    Point{Page: older},
		}, {
			name:    "a read after an ID keeps the cursor, and may be ahead of it",
			request: Request{Cursor: cursor, Traits: sameKey, After: "chosen"},
			facts:   Facts{After: chosen, Page: newer},
			want:    Point{After: chosen, Page: newer, MaybeAhead: true, SkipsLookback: true},
		}, {
			name:    "a lookback forgets the checkpoints that are gone",
			request: Request{Cursor: cursor, Traits: sameKey, RereadFrom: earlier},
			facts:   Facts{After: checkpoint, Page: older, GoneCheckpoints: []string{"gone"}},
			want:    Point{After: checkpoint, Page: older, Forget: []string{"gone"}},
		}, {
			name:    "a lookback that has aged out during a pause leaves a gap",
			request: Request{Cursor: paused, Traits: sameKey, RereadFrom: earlier, Window: time.Hour},
			facts:   Facts{Page: pageAt(noon), GoneCheckpoints: []string{"gone"}, Now: monthOn},
			want:    Point{Page: pageAt(noon), Forget: []string{"gone"}, Gap: &ingest.Gap{From: earlier, To: noon}},
		}, {
			name:    "so does one with no checkpoint to try, in a log that has dropped what was read",
			request: Request{Cursor: paused, Traits: sameKey, RereadFrom: earlier, Window: time.Hour},
			facts:   Facts{Page: pageAt(noon), OlderWasRead: true, Now: monthOn},
			want:    Point{Page: pageAt(noon), Gap: &ingest.Gap{From: earlier, To: noon}},
		}, {
			name:    "a lookback to before a young log began leaves none",
			request: Request{Cursor: paused, Traits: sameKey, RereadFrom: earlier, Window: time.Hour},
			facts:   Facts{Page: pageAt(noon), Now: monthOn},
			want:    Point{Page: pageAt(noon)},
		}, {
			name:    "a lookback that is longer than the retention leaves none",
			request: Request{Cursor: paused, Traits: keepsAMonth, RereadFrom: earlier, Window: 30 * 24 * time.Hour},
			facts:   Facts{Page: newer, Now: monthOn},
			want:    Point{Page: newer},
		}, {
			name:    "a reading that puts the lookback off leaves it to be done",
			request: Request{Cursor: cursor, Traits: sameKey, RereadFrom: earlier, PutOffLookback: true},
			facts:   Facts{After: cursor.Position, Page: newer},
			want:    Point{After: cursor.Position, Page: newer, SkipsLookback: true},
		}, {
			name:    "a lookback that was put off stops at the former cursor",
			request: Request{Cursor: cursor, Traits: sameKey, RereadFrom: earlier, FormerCursor: "former"},
			facts:   Facts{After: checkpoint, Page: older},
			want:    Point{After: checkpoint, Page: older, Until: "former"},
		}, {
			name:    "a lookback that was put off reads to the end if the cursor is lost",
			request: Request{Cursor: cursor, Traits: sameKey, RereadFrom: earlier, FormerCursor: "former"},
			facts:   Facts{CursorLost: true, Page: newer},
			want:    Point{Page: newer, Restart: true, Gap: gap},
		}, {
			name:    "an unknown ID is refused, even on a first run",
			request: Request{Traits: sameKey, After: "chosen"},
			facts:   Facts{AfterUnknown: true},
			refusal: UnknownAfter,
		}, {
			name:    "a log that ignores the position is refused",
			request: Request{Cursor: cursor, Traits: sameKey},
			facts:   Facts{After: cursor.Position, Page: older, PositionIgnored: true},
			refusal: NoProgress,
		},

		{
			name:    "lost cursor: an event that was read before rules out a gap, whatever the key",
			request: Request{Cursor: cursor, Traits: otherKey},
			facts:   Facts{CursorLost: true, Page: older, Overlap: readBefore},
			want:    Point{Page: older, Restart: true},
		}, {
			name:    "lost cursor: later stored events show the same log, with a gap",
			request: Request{Cursor: cursor, Traits: otherKey},
			facts:   Facts{CursorLost: true, Page: newer, Overlap: stored},
			want:    Point{Page: newer, Restart: true, Gap: gap},
		}, {
			name:    "lost cursor: the same key shows the same log, with a gap",
			request: Request{Cursor: cursor, Traits: sameKey},
			facts:   Facts{CursorLost: true, Page: newer},
			want:    Point{Page: newer, Restart: true, Gap: gap},
		}, {
			name:    "lost cursor: the gap takes in what was still to be read again",
			request: Request{Cursor: paused, Traits: sameKey},
			facts:   Facts{CursorLost: true, Page: newer},
			want:    Point{Page: newer, Restart: true, Gap: &ingest.Gap{LostCursor: "cursor", From: earlier, To: later}},
		}, {
			name:    "lost cursor: an old time alone doesn't rule out a gap",
			request: Request{Cursor: cursor, Traits: sameKey},
			facts:   Facts{CursorLost: true, Page: older},
			want:    Point{Page: older, Restart: true, Gap: &ingest.Gap{LostCursor: "cursor", From: noon, To: earlier}},
		}, {
			name:    "lost cursor: another key with nothing stored is refused",
			request: Request{Cursor: cursor, Traits: otherKey},
			facts:   Facts{CursorLost: true, Page: newer},
			refusal: OtherLog,
		}, {
			name:    "lost cursor: another key with an empty log is refused",
			request: Request{Cursor: cursor, Traits: otherKey},
			facts:   Facts{CursorLost: true},
			refusal: OtherLog,
		}, {
			name:    "lost cursor: an accepted log is read afresh, with a gap",
			request: Request{Cursor: cursor, Traits: otherKey, AcceptNewLog: true},
			facts:   Facts{CursorLost: true, Page: newer},
			want:    Point{Page: newer, Restart: true, Gap: gap},
		}, {
			name:    "lost cursor: an accepted log is read after the ID that was given",
			request: Request{Cursor: cursor, Traits: otherKey, AcceptNewLog: true, After: "chosen"},
			facts:   Facts{CursorLost: true, After: chosen, Page: newer},
			want:    Point{After: chosen, Page: newer, MaybeAhead: true, Restart: true, Gap: gap},
		}, {
			name:    "lost cursor: an accepted empty log drops the cursor",
			request: Request{Cursor: cursor, Traits: otherKey, AcceptNewLog: true},
			facts:   Facts{CursorLost: true},
			want:    Point{Restart: true, Gap: openGap},
		}, {
			name:    "lost cursor: an emptied log keeps the cursor, with a gap",
			request: Request{Cursor: cursor, Traits: sameKey},
			facts:   Facts{CursorLost: true},
			want:    Point{After: cursor.Position, Gap: openGap},
		}, {
			name:    "lost cursor: an emptied log's gap is reported once",
			request: Request{Cursor: cursor, Traits: sameKey},
			facts:   Facts{CursorLost: true, GapRecorded: true},
			want:    Point{After: cursor.Position},
		}, {
			name:    "lost cursor: a quiet log that was read lately has no gap",
			request: Request{Cursor: readLately, Traits: keepsAMonth},
			facts:   Facts{CursorLost: true, Now: monthOn},
			want:    Point{After: cursor.Position},
		}, {
			name:    "lost cursor: nor has it one when a new entry comes",
			request: Request{Cursor: readLately, Traits: keepsAMonth},
			facts:   Facts{CursorLost: true, Page: pageAt(monthOn), Now: monthOn},
			want:    Point{Page: pageAt(monthOn), Restart: true},
		}, {
			name:    "lost cursor: a quiet log has a gap if a long lookback has aged out",
			request: Request{Cursor: lookedFarBack, Traits: keepsAMonth, Window: 10 * 24 * time.Hour},
			facts:   Facts{CursorLost: true, Now: monthOn},
			want:    Point{After: cursor.Position, Gap: &ingest.Gap{From: earlier}},
		}, {
			name:    "lost cursor: an unread entry from before that reading leaves a gap",
			request: Request{Cursor: readLately, Traits: keepsAMonth},
			facts:   Facts{CursorLost: true, Page: newer, Now: monthOn},
			want:    Point{Page: newer, Restart: true, Gap: gap},
		}, {
			name:    "lost cursor: a log that drops an entry before its time may have dropped others",
			request: Request{Cursor: readLately, Traits: keepsAMonth},
			facts:   Facts{CursorLost: true, Now: later},
			want:    Point{After: cursor.Position, Gap: openGap},
		}, {
			name:    "lost cursor: a reading long ago rules nothing out",
			request: Request{Cursor: readLately, Traits: keepsAMonth},
			facts:   Facts{CursorLost: true, Now: monthOn.AddDate(0, 1, 0)},
			want:    Point{After: cursor.Position, Gap: openGap},
		},

		{
			name:    "new scope: a cursor within the retention rules out a gap",
			request: Request{Cursor: cursor, Traits: otherScope},
			facts:   Facts{Page: newer, Now: later},
			want:    Point{Page: newer, Restart: true},
		}, {
			name:    "new scope: an entry as old as the cursor rules out a gap",
			request: Request{Cursor: cursor, Traits: otherScope},
			facts:   Facts{Page: pageAt(noon), Now: pastRetention},
			want:    Point{Page: pageAt(noon), Restart: true},
		}, {
			name:    "new scope: only newer entries, past the retention, leave a gap",
			request: Request{Cursor: cursor, Traits: otherScope},
			facts:   Facts{Page: newer, Now: pastRetention},
			want:    Point{Page: newer, Restart: true, Gap: gap},
		}, {
			name:    "new scope: an empty log past the retention keeps the cursor, with a gap",
			request: Request{Cursor: cursor, Traits: otherScope},
			facts:   Facts{Now: pastRetention},
			want:    Point{After: cursor.Position, Gap: openGap},
		}, {
			name:    "new scope: times don't vouch for another key",
			request: Request{Cursor: cursor, Traits: otherBoth},
			facts:   Facts{Page: older, Now: later},
			refusal: OtherLog,
		},
	} {
		t.Run(row.name, func(t *testing.T) {
			assert.Equal(t, Decision{Point: row.want, Refusal: row.refusal}, Decide(row.request, row.facts))
		})
	}
}
