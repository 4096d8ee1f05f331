package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func TestAQueryPicksTheDeadTheWaitingOrBoth(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 4))
		forward(t, app(s), Filter{})
		attempt(t, app(s), 0, accepted)
		attempt(t, app(s), 1, dead)
		attempt(t, app(s), 2, queue.Outcome{Failures: 1, RetryAt: time.Now().Add(time.Hour)})
		assert.Equal(t, idsOf(1), listed(t, s, query.Query{Dead: true}))
		assert.Equal(t, idsOf(2), listed(t, s, query.Query{Waiting: true}))
		assert.Equal(t, idsOf(1, 2), listed(t, s, query.Query{Dead: true, Waiting: true}))
		assert.Equal(t, idsOf(2), listed(t, s, query.Query{Dead: true, Waiting: true, IDs: idsOf(0, 2)}))
		assert.Empty(t, listed(t, s, query.Query{Dead: true, Waiting: true, Source: "other"}))
	})
}
