package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQueryPicksWhatAllItsFieldsMatch(t *testing.T) {
	s := newStore(t)
	page := step(0, 29)
	page.Page.Entries[3].Type, page.Page.Entries[13].Type, page.Page.Entries[23].Test = "x.y.z", "x.other", true
	commit(t, s, page)
	_, err := s.Receive(t.Context(), "monito", event(3))
	require.NoError(t, err)
	require.NoError(t, s.RecordAttempts(t.Context(), source, []Attempt{{Seq: 6, Number: 1, EndedAt: epoch}}))

	for want, q := range map[string]Query{
		"watcher evt_3, monito evt_3":   {IDs: []string{id(3), "unknown"}},
		"monito evt_3":                  {Origin: "webhook"},
		"watcher evt_3, watcher evt_13": {Types: []string{"x.*z", "?.other"}},
		"watcher evt_1, watcher evt_2":  {Since: event(1).CreatedAt, Until: event(3).CreatedAt},
		"watcher evt_5":                 {Dead: true},
		"watcher evt_13":                {Source: source, Subject: "usr_3", Latest: true},
	} {
		condition, args := q.where()
		assert.Equal(t, []string{want}, column[string](t, s, `SELECT group_concat(source || ' ' || id, ', ' ORDER BY seq) FROM events WHERE `+condition, args...))
	}
}

func TestReplaySkipsWhatHasNoPayloadAndADryRunOnlyCounts(t *testing.T) {
	s := newStore(t)
	commit(t, s, step(0, 2))
	execute(t, outsider(t, s.path), `UPDATE events SET handoff = 'done', payload = iif(seq = 1, NULL, payload)`)
	for _, dryRun := range []bool{true, false} {
		assert.Empty(t, column[int](t, s, `SELECT seq FROM retries`))
		replayed, unmatched, err := s.Replay(t.Context(), Query{IDs: []string{id(0), id(1), "typo"}}, dryRun)
		require.NoError(t, err)
		assert.Equal(t, []Replayed{{Source: source, Owed: 1, Gone: 1}}, replayed)
		assert.Equal(t, []string{"typo"}, unmatched)
	}
	assert.Equal(t, []string{"done", "wait", "done"}, column[string](t, s, `SELECT handoff FROM events ORDER BY seq`))
	backlog, err := s.Backlog(t.Context(), source, Filter{Types: []string{"none"}})
	require.NoError(t, err)
	assert.Equal(t, Backlog{Retries: 1, DueRetries: 1, Oldest: event(1).CreatedAt}, backlog)
}
