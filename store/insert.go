package store

import (
	"github.com/catchup/catchup/schema"
)

type origin string

const (
	fromWebhook origin = "webhook"
	fromLog     origin = "log"
)

// insert is the one way in for events, from the log and from webhooks alike.
// The first copy of an event stays. It reports which entries were new.
func (t *tx) insert(source string, via origin, entries []*schema.Entry) (isNew []bool, _ error) {
	isNew, err := t.insertEvents(source, via, entries)
	if err != nil {
		return nil, err
	}
	counts, repeatsByStatus := newTallies(), map[string][]string{}
	for i, entry := range entries {
		if isNew[i] {
			counts.add(entry, via, t.now)
		} else {
			repeatsByStatus[entry.Status] = append(repeatsByStatus[entry.Status], entry.ID)
		}
	}
	// The counts come first, as a repeat may be of an event that this very call added.
	err = t.saveTallies(source, counts)
	for status, ids := range repeatsByStatus {
		err = t.sawAgain(source, via, status, ids)
	}
	return isNew, err
}

// sawAgain records that another path, or a later reading, also saw stored events.
func (t *tx) sawAgain(source string, via origin, status string, ids []string) error {
	if via == fromWebhook {
		return t.exec(`UPDATE events SET missed = false WHERE source = $1 AND id = ANY($2) AND missed`, source, ids)
	}
	return t.exec(`UPDATE events SET log_status = $3 WHERE source = $1 AND id = ANY($2) AND log_status IS DISTINCT FROM $3`, source, ids, status)
}

// firstWithEach marks the first entry that has each of the IDs.
func firstWithEach(ids []string, entries []*schema.Entry) []bool {
	unseen := make(map[string]bool, len(ids))
	for _, id := range ids {
		unseen[id] = true
	}
	marks := make([]bool, len(entries))
	for i, entry := range entries {
		marks[i] = unseen[entry.ID]
		delete(unseen, entry.ID)
	}
	return marks
}
