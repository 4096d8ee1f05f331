package queue

import (
	"context"
	"slices"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// A Decision is what the records' answer makes of a delivery.
type Decision struct {
	// From holds the facts that the decision was based on.
	From   *Facts
	State  State
	Reason Reason
	// AskAt is when to ask again, or zero for never.
	AskAt time.Time
	// AbsentAt, Lacked and Requested are the delivery's [Facts] from now on.
	AbsentAt          time.Time
	Lacked, Requested bool
	// Send means that it may be sent now, and Trial that this is to find out whether the application handles its type.
	Send, Trial bool
}

// Moves reports whether the delivery's state changes, or the reason for it.
func (d Decision) Moves() bool { return d.State != d.From.State || d.Reason != d.From.Reason }

// Repairs reports whether it confirms an event that the records lacked. One that was replayed while they had it is no repair.
func (d Decision) Repairs() bool {
	return d.State == Confirmed && d.Lacked && d.Moves() && d.From.ConfirmedAt.IsZero()
}

// A Type is what is known about whether the application handles an event type.
type Type struct {
	// Had means that the records have had an event of it, and Dismissed that its held events are to raise no notice.
	Had, Dismissed bool
	// TriedSeq is the event that was last sent to find out, at TriedAt.
	TriedSeq int64
	TriedAt  time.Time
}

// Types returns what is known of each event type, by name.
func (q Queue) Types(ctx context.Context) (map[string]Type, error) {
	task, types := q.db.Task(ctx), map[string]Type{}
	task.Query(func(row db.Row) error {
		var name string
		var t Type
		err := row.Scan(&name, &t.Had, &t.Dismissed, &t.TriedSeq, db.Time(&t.TriedAt))
		types[name] = t
		return err
	}, `SELECT type, had, dismissed, tried_seq, tried_at FROM record_types WHERE destination = `+NumberOf, q.source, q.name)
	return types, task.Err()
}

// Save records what was decided at a time. A delivery that has changed since its facts were read is left as it is.
func (q Queue) Save(ctx context.Context, decisions []Decision, at time.Time) error {
	task := q.db.Task(ctx)
	for len(decisions) > 0 && task.Err() == nil {
		var rest []Decision
		task.Write(q.source, func(t *db.Tx) {
			d := ensureDestination(t, q.source, q.name)
			for rest = decisions; len(rest) > 0 && (len(rest) == len(decisions) || !t.ShouldYield()); {
				some := rest[:min(len(rest), db.RowsPerWrite)]
				save(t, d, some, at)
				rest = rest[len(some):]
			}
		})
		decisions = rest
	}
	return task.Err()
}

func save(t *db.Tx, to Destination, decisions []Decision, at time.Time) {
	alike, confirmedTypes := map[change][]int64{}, map[string]bool{}
	for _, d := range decisions {
		c := change{
			version: d.From.Version, from: d.From.State, to: d.State, reason: d.Reason, moves: d.Moves(),
			absentAt: micros(d.AbsentAt), repairs: d.Repairs(), lacked: d.Lacked, requested: d.Requested,
		}
		if to.HasRecords() {
			c.askAt = micros(d.AskAt)
		}
		switch {
		case d.State == Held || d.State == Ignored:
			c.heldType = d.From.Type
		case d.State == Confirmed:
			confirmedTypes[d.From.Type] = true
		case d.Trial:
			t.Exec(`INSERT INTO record_types (destination, type, tried_seq, tried_at) VALUES ($1, $2, $3, $4)
				ON CONFLICT (destination, type) DO UPDATE SET tried_seq = $3, tried_at = $4`, to.Number, d.From.Type, d.From.Seq, db.Stamp(at))
		}
		alike[c] = append(alike[c], d.From.Seq)
	}
	hasLacking := lacksAny(t, to)
	for c, seqs := range alike {
		changed := apply(t, to.Number, c, seqs, at)
		if c.repairs {
			t.Exec(`UPDATE destinations SET repaired = repaired + $2 WHERE number = $1`, to.Number, changed)
		}
		if isQueued := func(s State) bool { return s == Pending || s == Waiting }; c.moves && (isQueued(c.from) || isQueued(c.to)) {
			Revise(t, to.Source, to.Name)
		}
		switch {
		case c.to == Lacking:
			t.Exec(`INSERT INTO lacking (seq, destination, source, dropped) SELECT seq, $2, source, true FROM events e
				WHERE seq = ANY($3) AND `+StateAt(`$1`)+` = 'lacking' ON CONFLICT (seq, destination) DO NOTHING`, to.Number, to.Name, seqs)
		case c.moves && c.to != Pending && hasLacking:
			t.Exec(`DELETE FROM lacking WHERE seq = ANY($1) AND destination = $2`, seqs, to.Name)
		}
	}
	for name := range confirmedTypes {
		isNew := t.Count(`INSERT INTO record_types AS known (destination, type, had) VALUES ($1, $2, true)
			ON CONFLICT (destination, type) DO UPDATE SET had = true WHERE NOT known.had`, to.Number, name) > 0
		for _, state := range []State{Held, Ignored} {
			if isNew && to.HasRecords() {
				t.Exec(`UPDATE deliveries INDEXED BY deliveries_held SET ask_at = $3
					WHERE destination = $1 AND state = '`+string(state)+`' AND reason = 'type' AND coalesce(held_type, '') = $2`, to.Number, name, at.UnixMicro())
			}
		}
	}
}

// Forgotten marks confirmed events that the application has forgotten, so that they are no longer used to detect a restore.
func (q Queue) Forgotten(ctx context.Context, seqs []int64) error {
	return q.update(ctx, seqs, `confirmed_at = NULL, reason = NULL`, `state = 'confirmed' AND confirmed_at IS NOT NULL`)
}

// Lost does the same for those of some lost events that were replayed since they were confirmed.
// No decision moves them, and while they count as recent no other event is cleared to be sent.
func (q Queue) Lost(ctx context.Context, seqs []int64) error {
	return q.update(ctx, seqs, `confirmed_at = NULL`, `state <> 'confirmed' AND confirmed_at IS NOT NULL`)
}

// Doubt notes that some confirmed events are gone from records that look wrong. If a person dismisses that, they are held.
func (q Queue) Doubt(ctx context.Context, seqs []int64) error {
	return q.update(ctx, seqs, `reason = 'gone'`, `state = 'confirmed' AND reason IS NULL`)
}

// Doubted returns the events that [Queue.Doubt] has marked. The end of a round clears those marks.
func (q Queue) Doubted(ctx context.Context) ([]int64, error) {
	task := q.db.Task(ctx)
	return db.Column[int64](task.Reader, `SELECT seq FROM deliveries INDEXED BY deliveries_held
		WHERE destination = `+NumberOf+` AND state = 'confirmed' AND reason = 'gone'`, q.source, q.name), task.Err()
}

func (q Queue) update(ctx context.Context, seqs []int64, set, condition string) error {
	task := q.db.Task(ctx)
	for chunk := range slices.Chunk(seqs, db.RowsPerWrite) {
		task.Write(q.source, func(t *db.Tx) {
			t.Exec(`UPDATE deliveries SET `+set+` WHERE seq = ANY($3) AND destination = `+NumberOf+` AND (`+condition+`) IS TRUE`, q.source, q.name, chunk)
		})
	}
	return task.Err()
}
