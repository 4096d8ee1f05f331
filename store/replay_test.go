package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplaySkipsWhatHasNoPayloadAndADryRunOnlyCounts(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 2))
		execute(t, outsiderOf(t, s), `UPDATE events SET handoff = 'done', payload = CASE WHEN seq > 1 THEN payload END`)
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
	})
}
