package store

import (
	"context"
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

// Erase removes a subject's data from one source or, with "", from all:
// payloads, the subject itself, quarantined bytes and answers. The IDs stay, so
// no re-read brings them back. With dryRun it only counts.
//
// On SQLite it then rewrites the file, where deleted text would stay in unused space. Other writers wait for that.
// If only that fails, the counts come along with the error.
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
	e.Untouched = s.engine.remains()
	if dryRun {
		return e, nil
	}
	return e, s.fault(s.engine.scrub(ctx))
}

func (t *tx) erase(source, subject string) (e Erased, _ error) {
	var seqs []int64
	err := t.query(func(row row) error {
		var seq int64
		var pending bool
		err := row.Scan(&seq, &pending)
		if seqs = append(seqs, seq); pending {
			e.Cancelled++
		}
		return err
	}, `SELECT seq, handoff IN ('wait', 'dead') OR (handoff = 'owed' AND source IN (SELECT source FROM forwarders))
		FROM events WHERE subject = $2 AND $1 IN ('', source)`, source, label(subject))

	mentions := mentionOf(subject)
	if err == nil { // what someone's own receiver stored may be too odd to have yielded a subject
		err = t.query(matching(mentions, &seqs), `SELECT seq, bytes(e.payload) FROM events e
			WHERE subject IS NULL AND created_at IS NULL AND payload IS NOT NULL AND adopted AND $1 IN ('', source)`, source)
	}
	e.Events = len(seqs)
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
	_ = t.exec(`UPDATE events SET subject = NULL WHERE seq = ANY($1)`, seqs)
	_ = t.exec(`UPDATE attempts SET detail = NULL WHERE seq = ANY($1)`, append(answers, seqs...))
	_ = t.exec(`UPDATE quarantine SET entry = NULL WHERE number = ANY($1)`, entries)
	err = t.exec(`INSERT INTO erasures (number, erased_at) SELECT coalesce(max(number), 0) + 1, $1 FROM erasures`, stamp(t.now))
	return e, err
}

// matching collects the keys of the rows whose text passes a test.
func matching(test func([]byte) bool, keys *[]int64) scanner {
	return func(row row) error {
		var key int64
		var text []byte
		err := row.Scan(&key, &text)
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
