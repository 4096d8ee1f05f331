package store

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/catchup/catchup/schema"
)

// quarantine keeps an entry that can't be an event, and reports whether it is new.
// It leaves the ID free, so the real event can still be stored.
func (t *tx) quarantine(source string, entry *schema.Entry) (isNew bool, _ error) {
	// Where an ID or a payload identifies it, the rest of the entry stays out of
	// the digest: its delivery status may change from one reading to the next.
	identity := entry.Raw
	if entry.ID != "" || bytes.HasPrefix(entry.Payload, []byte(`{"`)) {
		identity = fmt.Appendf(nil, "%q%s", entry.ID, entry.Payload)
	}
	added, err := t.exec(`INSERT INTO quarantine (source, digest, event_id, reason, found_at, entry)
		VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		source, fmt.Sprintf("%x", sha256.Sum256(identity)), orNull(entry.ID), entry.Defect, stamp(t.now), entry.Raw)
	return added > 0, err
}
