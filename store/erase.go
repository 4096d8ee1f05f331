package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"regexp"
)

// An Erased says what [Store.Erase] removed.
type Erased struct {
	// Events counts the subject's events, and Cancelled those of them that were still owed or dead.
	Events, Cancelled int
	// Quarantined and Excerpts count the quarantined entries and the application's answers that named the subject.
	Quarantined, Excerpts int
	// Untouched tells a person where the data may remain.
	Untouched string
}

// Erase removes every trace of a subject from one source or, with "", from all:
// payloads, the subject itself, quarantined bytes and answers. The IDs stay, so
// no re-read brings them back. With dryRun it only counts.
//
// It then rewrites the file, for SQLite leaves deleted text in unused space. Other writers wait for that.
func (s *Store) Erase(ctx context.Context, source, subject string, dryRun bool) (e Erased, _ error) {
	if subject == "" {
		return e, errors.New("the subject to erase is empty")
	}
	err := s.write(ctx, func(t *tx) (err error) {
		if e, err = t.erase(source, subject); err == nil && dryRun {
			return errRollBack
		}
		return err
	})
	if err != nil {
		return Erased{}, err
	}
	e.Untouched = "Backups, the provider's log and whatever your application holds are untouched."
	if dryRun {
		return e, nil
	}
	return e, s.fault(s.writer.alone(ctx, func(conn *sql.Conn) error { return scrub(ctx, conn) }))
}

func (t *tx) erase(source, subject string) (e Erased, _ error) {
	var seqs []int64
	err := t.query(func(rows *sql.Rows) error {
		var seq int64
		var pending bool
		err := rows.Scan(&seq, &pending)
		if seqs = append(seqs, seq); pending {
			e.Cancelled++
		}
		return err
	}, `SELECT seq, handoff IN ('wait', 'dead') OR (handoff = 'owed' AND source IN (SELECT source FROM forwarders))
		FROM events WHERE subject = $2 AND $1 IN ('', source)`, source, subject)
	e.Events = len(seqs)

	mentions := mentionOf(subject)
	var entries, answers []int64
	if err == nil {
		err = t.query(matching(mentions, &entries), `SELECT number, entry FROM quarantine WHERE $1 IN ('', source) AND entry IS NOT NULL`, source)
	}
	if err == nil {
		err = t.query(matching(mentions, &answers), `SELECT seq, a.detail FROM attempts a CROSS JOIN events e USING (seq)
			WHERE a.detail IS NOT NULL AND $1 IN ('', e.source)`, source)
	}
	e.Quarantined, e.Excerpts = len(entries), len(answers)
	if err != nil {
		return e, err
	}

	// After an error a transaction runs nothing more, and returns that error again.
	_ = t.removePayloads(seqs, "erased")
	_, _ = t.exec(`UPDATE events SET subject = NULL WHERE seq IN (SELECT value FROM json_each($1))`, jsonArray(seqs))
	_, _ = t.exec(`UPDATE attempts SET detail = NULL WHERE seq IN (SELECT value FROM json_each($1))`, jsonArray(append(answers, seqs...)))
	_, _ = t.exec(`UPDATE quarantine SET entry = NULL WHERE number IN (SELECT value FROM json_each($1))`, jsonArray(entries))
	_, err = t.exec(`INSERT INTO erasures (erased_at) VALUES ($1)`, stamp(t.now))
	return e, err
}

// matching collects the keys of the rows whose text passes a test.
func matching(test func([]byte) bool, keys *[]int64) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var key int64
		var text sql.RawBytes
		err := rows.Scan(&key, &text)
		if err == nil && test(text) {
			*keys = append(*keys, key)
		}
		return err
	}
}

var jsonEscapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\[/"\\bfnrt])+`)

// mentionOf returns a test for text that names subject as a whole word, JSON's escapes or not: usr_1 is not in usr_10.
func mentionOf(subject string) func([]byte) bool {
	word := regexp.MustCompile(`(^|[^\w-])` + regexp.QuoteMeta(string([]rune(subject))) + `($|[^\w-])`)
	return func(text []byte) bool {
		return word.Match(text) || word.Match(jsonEscapes.ReplaceAllFunc(text, func(escapes []byte) []byte {
			var plain string
			_ = json.Unmarshal([]byte(`"`+string(escapes)+`"`), &plain) // the pattern admits only valid ones
			return []byte(plain)
		}))
	}
}

// scrub rewrites the database and empties its write-ahead log.
func scrub(ctx context.Context, conn *sql.Conn) error {
	// In memory, the temporary copy would be as large as the database.
	defer func() { _, _ = conn.ExecContext(context.Background(), "PRAGMA temp_store = MEMORY") }()
	err := whileBusy(ctx, func() error {
		_, err := conn.ExecContext(context.Background(), "PRAGMA temp_store = FILE; VACUUM")
		return err
	})
	if err != nil {
		return err
	}
	err = whileBusy(ctx, func() error {
		var blocked bool
		var frames, copied int
		if err := conn.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&blocked, &frames, &copied); err != nil || !blocked {
			return err
		}
		return errBusy
	})
	if errors.Is(err, errBusy) {
		return errStillRead
	}
	return err
}
