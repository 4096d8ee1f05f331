package queue

import (
	"fmt"
	"slices"

	"github.com/catchup/catchup/store/internal/db"
)

// Each destination has a running count of its deliveries in these states, in a column of that name.
// A trigger follows deletions. One for each change would slow forwarding, so state.go keeps them for the rest.
var countedStates = []State{Pending, Waiting, Dead, Expired}

// count adds to that of one state.
func count(t *db.Tx, destination int64, state State, deliveries int) {
	if deliveries != 0 && slices.Contains(countedStates, state) {
		t.Exec(fmt.Sprintf(`UPDATE destinations SET %[1]s = %[1]s + $2 WHERE number = $1`, state), destination, deliveries)
	}
}

// recount is for a change whose deliveries may be in any state. It takes those of some events out of the counts, and done puts them back in.
func recount(t *db.Tx, seqs []int64) (done func()) {
	type group struct {
		destination int64
		state       State
		deliveries  int
	}
	add := func(sign int) {
		for _, g := range db.All(t.Reader, func(row db.Row, g *group) error { return row.Scan(&g.destination, &g.state, &g.deliveries) },
			`SELECT destination, state, count(*) FROM deliveries WHERE seq = ANY($1) GROUP BY 1, 2`, seqs) {
			count(t, g.destination, g.state, sign*g.deliveries)
		}
	}
	add(-1)
	return func() { add(1) }
}
