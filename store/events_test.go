package store

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/query"
)

func listed(t *testing.T, s *Store, q query.Query) (ids []string) {
	t.Helper()
	require.NoError(t, s.Query().Events(t.Context(), q, func(r query.Record) error { ids = append(ids, r.ID); return nil }))
	return ids
}

func receiveAll(t *testing.T, s *Store, source string, events ...schema.Event) {
	t.Helper()
	for _, e := range events {
		_, err := s.Receive(t.Context(), source, e)
		require.NoError(t, err)
	}
}

func idsOf(numbers ...int) (ids []string) {
	for _, n := range numbers {
		ids = append(ids, id(n))
	}
	return ids
}

func TestEventsComeInTheProvidersOrderNarrowedByEachFilter(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		odd := event(21)
		odd.Type = "x[1]_%.y.z"
		receiveAll(t, s, source, odd)
		receiveAll(t, s, "other", event(31))
		commit(t, s, step(0, 11))

		for name, c := range map[string]struct {
			query.Query
			want []int
		}{
			"subject":                 {query.Query{Subject: "usr_1"}, []int{1, 11, 21, 31}},
			"source":                  {query.Query{Subject: "usr_1", Source: "other"}, []int{31}},
			"origin":                  {query.Query{Origin: "webhook"}, []int{21, 31}},
			"since in and until out":  {query.Query{Since: event(3).CreatedAt, Until: event(5).CreatedAt}, []int{3, 4}},
			"a star crosses dots":     {query.Query{Types: []string{"x*z"}}, []int{21}},
			"only * and ? are wild":   {query.Query{Types: []string{"x[1]_%.?.z", "a_b", "a%", `a\.b`, "A.B"}}, []int{21}},
			"IDs":                     {query.Query{IDs: idsOf(31, 2, 99)}, []int{2, 31}},
			"latest, of each source":  {query.Query{Subject: "usr_1", Latest: true}, []int{21, 31}},
			"latest of those matched": {query.Query{Subject: "usr_1", Origin: "log", Latest: true}, []int{11}},
		} {
			assert.Equal(t, idsOf(c.want...), listed(t, s, c.Query), name)
		}
	})
}

func TestLatestGoesByTheProvidersTimeAndPassesOverTestMessages(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		trial := event(30)
		trial.Test = true
		receiveAll(t, s, source, event(20), event(10), trial, event(1))
		assert.Equal(t, idsOf(1, 20), listed(t, s, query.Query{Latest: true}))
	})
}

func TestALongListingLosesNothingBetweenItsReads(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, db.RowsPerRead+9)
		for i := range page.Page.Entries {
			page.Page.Entries[i].CreatedAt = epoch.Add(time.Duration(i/7) * time.Second) // ties cross the boundary
		}
		commit(t, s, page)
		ids := listed(t, s, query.Query{Since: epoch})
		require.Len(t, ids, db.RowsPerRead+10)
		assert.Equal(t, idsOf(db.RowsPerRead-1, db.RowsPerRead), ids[db.RowsPerRead-1:db.RowsPerRead+1])
	})
}

func TestLatestIsTheNewestMatchOfEachSubjectAndSourceWhateverAsks(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		tied, nobodys := typed(12, "b"), typed(40, "a")
		tied.CreatedAt, nobodys.Subject = event(22).CreatedAt, ""
		receiveAll(t, s, source, typed(21, "b"), typed(11, "a"), typed(1, "a"), typed(22, "a"), tied, typed(3, "a"), nobodys)
		receiveAll(t, s, "other", typed(31, "a"), typed(2, "b"))
		forward(t, app(s), Filter{})
		attempt(t, app(s), 1, dead)
		attempt(t, app(s), 11, dead)

		for name, c := range map[string]struct {
			q    query.Query
			want []int
		}{
			"all, and of a tie the later to arrive": {query.Query{}, []int{2, 3, 21, 12, 31}},
			"source":                                {query.Query{Source: "other"}, []int{2, 31}},
			"subject":                               {query.Query{Subject: "usr_2"}, []int{2, 12}},
			"type":                                  {query.Query{Source: source, Types: []string{"a"}}, []int{3, 11, 22}},
			"span":                                  {query.Query{Since: event(3).CreatedAt, Until: event(21).CreatedAt}, []int{3, 11}},
			"IDs":                                   {query.Query{IDs: idsOf(1, 11, 31)}, []int{11, 31}},
			"state":                                 {query.Query{Dead: true}, []int{11}},
			"none":                                  {query.Query{Origin: "log"}, nil},
		} {
			c.q.Latest = true
			assert.Equal(t, idsOf(c.want...), listed(t, s, c.q), name)
		}

		var groups []query.Group
		require.NoError(t, s.Query().CountBy(t.Context(), query.Query{Latest: true}, "type", func(g query.Group) error { groups = append(groups, g); return nil }))
		assert.Equal(t, []query.Group{{Key: "b", Events: 3}, {Key: "a", Events: 2}}, groups)

		assert.Equal(t, 3, replay(t, s, query.Query{Latest: true, Types: []string{"a"}}).Events)
		assert.Equal(t, idsOf(3, 11, 22), idsOfDeliveries(queued(t, app(s), true)))
	})
}

// On SQLite the index of subjects is divided into blocks of 4,096 seqs.
func TestASubjectIsFoundInEveryBlockOfSeqsAndAcrossAHugeGap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		const block = 4096
		own, skipTo := outsiderOf(t, s), `UPDATE sqlite_sequence SET seq = $1 WHERE name = 'events'`
		if postgres.IsURL(locationOf(s)) {
			skipTo = `SELECT setval(pg_get_serial_sequence('events', 'seq'), $1)`
		}
		receiveAll(t, s, source, event(7), event(8))
		want := idsOf(7)
		// Some are alone in their blocks, at the first seq or the last.
		for i, seq := range []int64{block - 1, block, 2 * block, 4*block - 1, 4 * block, 1 << 40, 1<<40 + block + 5, 1 << 62} {
			execute(t, own, skipTo, seq-1)
			receiveAll(t, s, source, event(10*i+17))
			require.Equal(t, []int64{seq}, column[int64](t, s, `SELECT max(seq) FROM events`))
			want = append(want, id(10*i+17))
		}
		receiveAll(t, s, source, event(98))

		assert.Equal(t, want, listed(t, s, query.Query{Subject: "usr_7"}))
		newest := paged(t, s, query.Lookup{Text: "usr_7"})
		slices.Reverse(newest)
		assert.Equal(t, want, newest)
		assert.Equal(t, len(want), erase(t, s, "usr_7").Events)
		assert.Equal(t, idsOf(8, 98), column[string](t, s, `SELECT id FROM events WHERE payload IS NOT NULL OR subject IS NOT NULL ORDER BY seq`))
	})
}

func TestOddTextIsStoredFoundAndReturnedAsItIs(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		var page ingest.Step
		for _, odd := range []string{"a", "a\x00b", "a\x00c", `a\u0000b`, "a\ufffd", "a\x1a@b", "\x1a", `'"\`, "{a,b}", "NULL", " ", "é"} {
			page.Page.Entries = append(page.Page.Entries, schema.Entry{Status: odd, Event: schema.Event{
				ID: odd, Type: odd, Subject: odd, CreatedAt: epoch, Payload: []byte(odd + "\xff\x00"[:len(odd)%3]),
			}})
			page.To.ID = odd
			require.Equal(t, 1, commit(t, s, page).Stored)
			page.From = cursorID(t, s)
			require.Equal(t, odd, page.From)
		}
		held, err := s.Source(source).Copies(t.Context(), page.Page.Entries)
		require.NoError(t, err)
		seqs := column[int64](t, s, `SELECT seq FROM events ORDER BY seq`)
		for i, entry := range page.Page.Entries {
			assert.Equal(t, ingest.Copy{Stored: true, Payload: entry.Payload, Seq: seqs[i], Missed: true, LogStatus: entry.Status}, held[i])
			assert.Equal(t, []string{entry.ID}, listed(t, s, query.Query{Subject: entry.Subject}))
			stories, err := s.Query().Stories(t.Context(), "", entry.ID)
			require.NoError(t, err)
			require.Len(t, stories, 1)
			assert.Equal(t, entry.Event, stories[0].Event)
		}
	})
}

func TestNoLongIDTypeOrSubjectFailsAPage(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		noise := make([]byte, 100_000) // which no index can compress
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		long := schema.Event{Type: string(noise), Subject: string(noise), CreatedAt: epoch, Payload: noise}
		for _, b := range noise[:1024] {
			long.ID += string(rune(b % 2 * (b / 2)))
		}
		receiveAll(t, s, source, long, event(1))
		assert.Equal(t, []string{long.ID}, listed(t, s, query.Query{Subject: long.Subject}))
		assert.Equal(t, 1, erase(t, s, long.Subject).Events)
	})
}
