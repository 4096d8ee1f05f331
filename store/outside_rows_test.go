package store

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/db"
)

const ownInsert = `INSERT INTO events (source, id, type, payload) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`

func parseTestEvent(payload []byte) (schema.Event, error) {
	var n int
	if _, err := fmt.Sscanf(string(payload), `{"id":"evt_%d"}`, &n); err != nil {
		return schema.Event{}, errors.New("unreadable")
	}
	return event(n), nil
}

func TestRowsFromSomeonesOwnReceiverAreCompletedAndCounted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		own := begin(t, s)
		for n := range outsideRowsAtOnce + 1 {
			execute(t, own, ownInsert, source, id(n), nil, string(event(n).Payload))
		}
		execute(t, own, ownInsert, source, id(0), "a duplicate", "{}")
		execute(t, own, ownInsert, source, "odd", "theirs", "not JSON")
		require.NoError(t, own.Commit())

		require.NoError(t, s.Source(source).ParseOutsideRows(t.Context(), parseTestEvent))
		assert.Equal(t, []string{"evt_0 a.b usr_0 webhook", "evt_1000 a.b usr_0 webhook", "odd theirs webhook"},
			column[string](t, s, `SELECT concat_ws(' ', id, type, subject, origin) FROM events WHERE id IN ('evt_0', 'evt_1000', 'odd') ORDER BY seq`))
		assert.Equal(t, idsOf(1000), column[string](t, s, `SELECT id FROM events WHERE created_at = $1`, db.Stamp(event(1000).CreatedAt)))
		assert.Equal(t, []int{1002}, column[int](t, s, `SELECT sum(from_webhook) FROM counters`))
		requireTrueCounters(t, s)
	})
}

func TestAnIDBoundAsBytesCannotMakeASecondRow(t *testing.T) {
	s := newSQLite(t)
	commit(t, s, step(0, 0))
	_, err := outsiderOf(t, s).Exec(ownInsert, source, []byte(id(0)), "a.b", "{}")
	assert.ErrorContains(t, err, "cannot store BLOB value in TEXT column")
}

func TestARowWithoutItsPayloadCannotKeepTheRealEventOut(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		_, err := outsiderOf(t, s).Exec(ownInsert, source, id(0), "a.b", nil)
		require.ErrorContains(t, err, "has_payload")
		assert.Equal(t, 1, commit(t, s, step(0, 0)).Stored)
	})
}
