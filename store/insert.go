package store

import (
	"database/sql"
	"slices"
	"strings"
	"sync"

	"github.com/catchup/catchup/schema"
)

type origin string

const (
	fromWebhook origin = "webhook"
	fromLog     origin = "log"
)

// rowsPerInsert is where a longer statement stops paying for itself.
const rowsPerInsert = 100

// insertSQL holds the statement for each number of rows. OR FAIL spares SQLite
// a journal for the statement, which nothing needs: any error ends the transaction.
var insertSQL = sync.OnceValue(func() (statements [rowsPerInsert + 1]string) {
	for n := range statements {
		// The cast makes text of the payload's bytes without a copy, valid UTF-8 or not.
		const row = "(?1, ?2, ?3, ?4, 1, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT))"
		statements[n] = `INSERT OR FAIL INTO events
			(source, origin, missed, received_at, adopted, id, type, subject, created_at, sort_time, test, log_status, payload)
			VALUES ` + strings.Join(slices.Repeat([]string{row}, n), ", ") + `
			ON CONFLICT (source, id) DO NOTHING`
	}
	return statements
})

// insert is the one way in for events, from the log and from webhooks alike.
// The first copy of an event stays. It reports which entries were new.
func (t *tx) insert(source string, via origin, entries []*schema.Entry) (isNew []bool, _ error) {
	counts := newTallies()
	for chunk := range slices.Chunk(entries, rowsPerInsert) {
		added, err := t.insertRows(source, via, chunk)
		if err != nil {
			return nil, err
		}
		for i, entry := range chunk {
			if added[i] {
				counts.add(entry, via, t.now)
			} else if err := t.sawAgain(source, via, entry); err != nil {
				return nil, err
			}
		}
		isNew = append(isNew, added...)
	}
	return isNew, t.saveTallies(source, counts)
}

func (t *tx) insertRows(source string, via origin, entries []*schema.Entry) (added []bool, _ error) {
	args := append(make([]any, 0, 4+8*len(entries)), source, string(via), via == fromLog, stamp(t.now))
	for _, e := range entries {
		var status any
		if via == fromLog {
			status = e.Status
		}
		args = append(args, e.ID, orNull(e.Type), orNull(e.Subject), stamp(e.CreatedAt), sortTime(e.Event, t.now), e.Test, status, e.Payload)
	}
	count, err := t.exec(insertSQL()[len(entries)], args...)
	if err != nil {
		return nil, err
	}
	added = slices.Repeat([]bool{count == int64(len(entries))}, len(entries))
	if count == 0 || count == int64(len(entries)) {
		return added, nil
	}
	// Some were new, and are now the table's last rows. RETURNING would say
	// which, but would slow every statement for the sake of the mixed ones.
	return added, t.query(func(rows *sql.Rows) error {
		var id string
		if err := rows.Scan(&id); err != nil {
			return err
		}
		added[slices.IndexFunc(entries, func(e *schema.Entry) bool { return e.ID == id })] = true
		return nil
	}, `SELECT id FROM events ORDER BY seq DESC LIMIT $1`, count)
}

// sawAgain records that another path, or a later reading, also saw a stored event.
func (t *tx) sawAgain(source string, via origin, entry *schema.Entry) (err error) {
	if via == fromWebhook {
		_, err = t.exec(`UPDATE events SET missed = 0 WHERE source = $1 AND id = $2 AND missed = 1`, source, entry.ID)
		return err
	}
	_, err = t.exec(`UPDATE events SET log_status = $3 WHERE source = $1 AND id = $2 AND log_status IS DISTINCT FROM $3`,
		source, entry.ID, entry.Status)
	return err
}
