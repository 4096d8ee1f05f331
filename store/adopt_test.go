package store

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
)

const ownInsert = `INSERT INTO events (source, id, type, payload) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`

func parseTestEvent(payload []byte) (schema.Event, error) {
	var n int
	if _, err := fmt.Sscanf(string(payload), `{"id":"evt_%d"}`, &n); err != nil {
		return schema.Event{}, errors.New("unreadable")
	}
	return event(n), nil
}

func TestRowsFromSomeonesOwnReceiverAreCompletedAndCounted(t *testing.T) {
	s := newStore(t)
	own := outsider(t, s.path)
	execute(t, own, "BEGIN")
	for n := range rowsPerAdoption + 1 {
		execute(t, own, ownInsert, source, id(n), nil, string(event(n).Payload))
	}
	execute(t, own, ownInsert, source, id(0), "a duplicate", "{}")
	execute(t, own, ownInsert, source, "odd", "theirs", "not JSON")
	execute(t, own, "COMMIT")

	require.NoError(t, s.Adopt(t.Context(), source, parseTestEvent))
	assert.Equal(t, []string{"evt_0 a.b usr_0 webhook 2026-08-28T10:00:00.000000Z", "evt_1000 a.b usr_0 webhook 2026-08-29T02:40:00.000000Z", "odd theirs webhook"},
		column[string](t, s, `SELECT concat_ws(' ', id, type, subject, origin, created_at) FROM events WHERE id IN ('evt_0', 'evt_1000', 'odd') ORDER BY seq`))
	assert.Equal(t, []int{1002}, column[int](t, s, `SELECT sum(from_webhook) FROM tallies`))
	requireTrueTallies(t, s)
}

func TestAnIDBoundAsBytesCannotMakeASecondRow(t *testing.T) {
	s := newStore(t)
	commit(t, s, step(0, 0))
	_, err := outsider(t, s.path).Exec(ownInsert, source, []byte(id(0)), "a.b", "{}")
	assert.ErrorContains(t, err, "cannot store BLOB value in TEXT column")
}
