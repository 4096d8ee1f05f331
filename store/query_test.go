package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAQueryPicksTheDeadTheWaitingOrBoth(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 4))
		now := time.Now()
		require.NoError(t, s.RecordAttempts(t.Context(), source, []Attempt{
			{Seq: 1, Number: 1, EndedAt: now, Accepted: true},
			{Seq: 2, Number: 1, EndedAt: now, Failures: 1},
			{Seq: 3, Number: 1, EndedAt: now, Failures: 1, RetryAt: now.Add(time.Hour)},
		}))
		assert.Equal(t, idsOf(1), listed(t, s, Query{Dead: true}))
		assert.Equal(t, idsOf(2), listed(t, s, Query{Waiting: true}))
		assert.Equal(t, idsOf(1, 2), listed(t, s, Query{Dead: true, Waiting: true}))
		assert.Equal(t, idsOf(2), listed(t, s, Query{Dead: true, Waiting: true, IDs: idsOf(0, 2)}))
		assert.Empty(t, listed(t, s, Query{Dead: true, Waiting: true, Source: "other"}))
	})
}
