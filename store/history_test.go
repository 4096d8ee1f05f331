package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/ingest"
)

func TestCheckpointsStayBoundedEvenAndDenseAtTheEnd(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		const total = 4000
		for first := 0; first < total; first += 100 {
			var steps []ingest.Step
			for n := first; n < first+100; n++ {
				steps = append(steps, step(n, n))
			}
			commit(t, s, steps...)
		}

		ordinals := column[int](t, s, `SELECT ordinal FROM checkpoints ORDER BY ordinal`)
		assert.LessOrEqual(t, len(ordinals), maxCheckpoints)
		assert.Equal(t, 1, ordinals[0])
		assert.Equal(t, total-recentCheckpoints+1, ordinals[len(ordinals)-recentCheckpoints])
		for i := 1; i < len(ordinals); i++ {
			require.LessOrEqual(t, ordinals[i]-ordinals[i-1], 8, "the stretch before %d", ordinals[i])
		}
	})
}

func positionsBefore(t *testing.T, s *Store, at time.Time) (positions []ingest.Position) {
	t.Helper()
	checkpoints, err := s.Source(source).CheckpointsBefore(t.Context(), at, 10)
	require.NoError(t, err)
	for _, checkpoint := range checkpoints {
		positions = append(positions, checkpoint.Position)
	}
	return positions
}

func TestPositionsComeLatestFirstAndEndWhereReadingBegan(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		first := step(10, 19)
		first.From, first.Restart = "", &ingest.Position{ID: id(9)}
		last := step(40, 49)
		last.Forget = []string{id(29)}
		commit(t, s, first, step(20, 29), step(30, 39), last)

		assert.Equal(t, []ingest.Position{step(39, 39).To.Position, step(19, 19).To.Position, {ID: id(9)}}, positionsBefore(t, s, epoch.Add(39*time.Minute)))
	})
}

func TestTheHistoryStaysBoundedButKeepsTheLastSuccess(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		success, err := s.Source(source).StartRun(t.Context())
		require.NoError(t, err)
		execute(t, outsiderOf(t, s), `WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 1500)
		INSERT INTO runs (source, number, started_at, outcome) SELECT 'watcher', i, '2026-08-28T10:00:00.000000Z', 'skipped' FROM n`)
		_, err = s.Source(source).StartRun(t.Context())
		require.NoError(t, err)
		success.Outcome, success.Stored = ingest.CaughtUp, 7
		require.NoError(t, s.Source(source).FinishRun(t.Context(), success))
		_, err = s.Source(source).StartRun(t.Context())
		require.NoError(t, err)

		assert.Equal(t, []int{maxRuns + 1}, column[int](t, s, `SELECT count(*) FROM runs`))
		assert.Equal(t, []int{7}, column[int](t, s, `SELECT stored FROM runs WHERE outcome = 'caught_up'`))
	})
}

func TestAPositionIsAsNewAsTheNewestEntryBehindIt(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		late := step(10, 19)
		late.Page.Entries[9].CreatedAt, late.To.Time = epoch, epoch
		commit(t, s, step(0, 9), late)
		assert.Equal(t, []ingest.Position{step(9, 9).To.Position}, positionsBefore(t, s, event(15).CreatedAt))
	})
}
