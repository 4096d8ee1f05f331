package watchertest

import (
	"crypto/sha256"
	"fmt"
	"time"
)

// An Entry is one item of the fake log.
type Entry struct {
	ID        string
	Type      string
	Status    string
	CreatedAt time.Time
	Payload   []byte
	// Raw, if set, is served in place of the whole entry. ID still marks its position.
	Raw []byte
}

// NewEntry returns the nth event of a made-up history: a price watch of one of a
// thousand users, whose delivery failed. IDs carry no order.
func NewEntry(n int, createdAt time.Time) Entry {
	digest := sha256.Sum256(fmt.Append(nil, n))
	entry := Entry{ID: fmt.Sprintf("evt_%x", digest[:10]), Type: "travel.hotel.watch.triggered", Status: "failed", CreatedAt: createdAt}
	entry.Payload = fmt.Appendf(nil, `{"id":%q,"type":%q,"created_at":%q,"data":{"watch":{"id":"wtc_%x","status":"triggered"},`+
		`"user_id":"usr_%04d","current":{"total":%d.70,"currency":"USD","room_type":"Deluxe King","board":"Room only","refundable":true}}}`,
		entry.ID, entry.Type, entry.timestamp(), digest[10:18], n%1000, 200+int(digest[18]))
	return entry
}

// History returns NewEntry's events from first up to but not including last, the nth being n seconds after epoch.
func History(epoch time.Time, first, last int) []Entry {
	entries := make([]Entry, 0, last-first)
	for n := first; n < last; n++ {
		entries = append(entries, NewEntry(n, epoch.Add(time.Duration(n)*time.Second)))
	}
	return entries
}

func (e Entry) render() []byte {
	if e.Raw != nil {
		return e.Raw
	}
	return fmt.Appendf(nil, `{"id":"%s","type":"%s","status":"%s","created_at":"%s","payload":%s}`,
		e.ID, e.Type, e.Status, e.timestamp(), e.Payload)
}

func (e Entry) timestamp() string {
	return e.CreatedAt.Format("2006-01-02T15:04:05-07:00")
}
