package store

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
)

// attempt records one at the nth event.
func attempt(t *testing.T, s *Store, n int, a Attempt) {
	t.Helper()
	a.Seq, a.Number, a.EndedAt = column[int64](t, s, `SELECT seq FROM events WHERE id = $1`, id(n))[0], 1, epoch
	require.NoError(t, s.RecordAttempts(t.Context(), source, []Attempt{a}))
}

func prune(t *testing.T, s *Store, before int, dryRun bool) Pruned {
	t.Helper()
	p, err := s.Prune(t.Context(), source, event(before).CreatedAt, dryRun)
	require.NoError(t, err)
	return p
}

func TestPruneSparesWhatIsOwedOrDeadAndKeepsEveryID(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 7))
		require.NoError(t, s.SetForwarder(t.Context(), source, Forwarder{Target: "app", Filter: Filter{Since: event(2).CreatedAt}}))
		_, _, err := s.Replay(t.Context(), Query{IDs: idsOf(1)}, false)
		require.NoError(t, err)
		attempt(t, s, 2, Attempt{Accepted: true})
		attempt(t, s, 3, Attempt{RetryAt: epoch})
		attempt(t, s, 4, Attempt{})

		want := Pruned{Events: 2, Bytes: 28, Spared: 4}
		assert.Equal(t, want, prune(t, s, 6, true))
		assert.Equal(t, want, prune(t, s, 6, false))
		assert.Equal(t, idsOf(0, 2), column[string](t, s, `SELECT id FROM events WHERE payload IS NULL ORDER BY seq`))

		again := step(0, 7)
		again.From = id(7)
		assert.Zero(t, commit(t, s, again).Stored)
		assert.Equal(t, Pruned{Spared: 4}, prune(t, s, 6, false))
	})
}

func TestPrunedSpaceIsUsedAgain(t *testing.T) {
	s := newSQLite(t)
	fill := func(first, last int) (pages int) {
		page := step(first, last)
		for i := range page.Page.Entries {
			page.Page.Entries[i].Payload = bytes.Repeat([]byte("x"), 1500)
		}
		commit(t, s, page)
		return column[int](t, s, `PRAGMA page_count`)[0]
	}
	before := fill(0, 1999)
	assert.Equal(t, 2000, prune(t, s, 2000, false).Events)
	assert.Less(t, fill(2000, 3999), before*13/10)
}

func TestEraseRemovesEveryTraceOfOneSubjectAndNoOther(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, 2999)
		for i := range page.Page.Entries {
			e := &page.Page.Entries[i]
			e.Subject = fmt.Sprintf("usr_%d!", i%100)
			e.Payload = fmt.Appendf(nil, `{"user":%q,"pad":"%0*d"}`, e.Subject, i%700, 0)
		}
		for _, raw := range []string{`{"user":"usr_7!"}`, `{"user":"usr\u005f7!"}`, `{"user":"my_usr_7!"}`} {
			page.Page.Entries = append(page.Page.Entries, schema.Entry{Defect: "odd", Raw: []byte(raw)})
		}
		commit(t, s, page)
		require.NoError(t, s.SetForwarder(t.Context(), source, Forwarder{Target: "app"}))
		attempt(t, s, 7, Attempt{Detail: "no such customer", RetryAt: epoch})
		attempt(t, s, 107, Attempt{Accepted: true})
		attempt(t, s, 8, Attempt{Detail: "usr_7! holds the lock", RetryAt: epoch})

		for _, dryRun := range []bool{true, false} {
			erased, err := s.Erase(t.Context(), "", "usr_7!", dryRun)
			require.NoError(t, err)
			assert.Equal(t, []int{30, 29, 2, 1}, []int{erased.Events, erased.Cancelled, erased.Quarantined, erased.Excerpts})
		}
		attempt(t, s, 207, Attempt{Detail: "usr_7!, in flight meanwhile", RetryAt: epoch})

		assert.Empty(t, listed(t, s, Query{Subject: "usr_7!"}))
		assert.Empty(t, column[string](t, s, `SELECT detail FROM attempts WHERE detail IS NOT NULL`))
		assert.Equal(t, [][]byte{[]byte(`{"user":"my_usr_7!"}`)}, column[[]byte](t, s, `SELECT entry FROM quarantine WHERE entry IS NOT NULL`))
		status, err := s.Status(t.Context(), source)
		require.NoError(t, err)
		assert.Equal(t, []int{3000, 2969, 1, 0}, []int{status.FromLog, status.Backlog.Untried, status.Backlog.Retries, status.Dead})

		page.From = page.To.ID
		assert.Equal(t, Counts{Pages: 1, Fetched: 3003, Duplicates: 3000}, commit(t, s, page))
		assert.Len(t, column[string](t, s, `SELECT id FROM events WHERE payload IS NULL`), 30)
	})
}

func TestEraseLeavesNothingInTheFilesWhileAnotherProcessHasThemOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catchup.db")
	serving, erasing := openAt(t, path), openAt(t, path)
	for first := 0; first < 3000; first += 200 {
		page := step(first, first+199)
		for i := range page.Page.Entries {
			e := &page.Page.Entries[i]
			e.Payload = fmt.Appendf(nil, `{"user":%q,"pad":"%0*d"}`, e.Subject, i*i%900, 0)
		}
		commit(t, serving, page)
	}
	prune(t, serving, 1000, false)
	_, err := erasing.Erase(t.Context(), "", "usr_7", false)
	require.NoError(t, err)
	deliver(t, serving, source, event(3001))

	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(path + suffix)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(content, []byte("usr_7")), suffix)
		assert.True(t, bytes.Contains(content, []byte("usr_1")), suffix)
	}
}

func TestABackupIsWholePrivateAndOverwritesNothing(t *testing.T) {
	s, path := newSQLite(t), filepath.Join(t.TempDir(), "copy?.db")
	commit(t, s, step(0, 9))
	size, err := s.Backup(t.Context(), path)
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, size, info.Size())
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	commit(t, s, step(10, 19))
	_, err = s.Backup(t.Context(), path)
	require.ErrorIs(t, err, os.ErrExist)
	restored := openAt(t, path)
	assert.Len(t, listed(t, restored, Query{}), 10)
	assert.Equal(t, id(9), cursorID(t, restored))
}

func TestDismissClearsNoticesAndKeepsTheirRecords(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, 0)
		page.Gap = &Gap{LostCursor: "evt_lost", From: epoch, To: epoch.Add(time.Hour)}
		page.Page.Entries = append(page.Page.Entries, schema.Entry{Defect: "odd", Raw: []byte("7")})
		commit(t, s, page)
		attempt(t, s, 0, Attempt{})
		status, err := s.Status(t.Context(), source)
		require.NoError(t, err)
		assert.Equal(t, []Gap{*page.Gap}, status.Gaps)

		for _, want := range []Dismissed{{Gaps: 1, Quarantined: 1}, {Dead: 1}} {
			dismissed, err := s.Dismiss(t.Context(), source, want.Dead > 0)
			require.NoError(t, err)
			assert.Equal(t, want, dismissed)
		}
		status, err = s.Status(t.Context(), source)
		require.NoError(t, err)
		assert.Zero(t, len(status.Gaps)+status.Quarantined+status.Dead)
		assert.Equal(t, []int{1, 1}, column[int](t, s, `SELECT count(*) FROM gaps UNION ALL SELECT count(*) FROM quarantine`))
	})
}

func TestEraseFindsTheSubjectInOddRowsAndEntries(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		execute(t, outsiderOf(t, s), ownInsert, source, "odd", "a.b", "user=usr_7")
		require.NoError(t, s.Adopt(t.Context(), source, parseTestEvent))
		exact := event(7)
		exact.Payload = []byte("usr_7\xff")
		deliver(t, s, source, exact)
		entry := schema.Entry{Event: schema.Event{Payload: []byte(`{ "user": "usr_7" }`)}, Defect: "no ID", Raw: []byte(`failed usr_7`)}
		commit(t, s, Step{Page: schema.Page{Entries: []schema.Entry{entry}}})

		erased, err := s.Erase(t.Context(), "", "usr_7", false)
		require.NoError(t, err)
		assert.Equal(t, []int{2, 1}, []int{erased.Events, erased.Quarantined})
		assert.Equal(t, [][]byte{nil, nil}, column[[]byte](t, s, `SELECT bytes(e.payload) FROM events e`))
		entry.Raw = []byte(`delivered usr_7`)
		assert.Zero(t, commit(t, s, Step{Page: schema.Page{Entries: []schema.Entry{entry}}}).Quarantined)
	})
}

func TestWebhooksAreStoredWhileEraseWaitsForAReader(t *testing.T) {
	s := newSQLite(t)
	commit(t, s, step(0, 9))
	reader := outsiderOf(t, s)
	execute(t, reader, `BEGIN; SELECT count(*) FROM events`)
	erasing, done := openAt(t, s.name), make(chan error)
	go func() {
		_, err := erasing.Erase(t.Context(), "", "usr_7", false)
		done <- err
	}()
	require.Eventually(t, func() bool { return len(listed(t, s, Query{Subject: "usr_7"})) == 0 }, time.Minute, time.Millisecond)
	deliver(t, s, source, event(10), event(11), event(12))
	execute(t, reader, `ROLLBACK`)
	require.NoError(t, <-done)
}
