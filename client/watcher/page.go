package watcher

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/catchup/catchup/client"
	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/schema"
)

const (
	// maxEntries is far past any limit that Watcher takes. It keeps a page of
	// millions of tiny entries from costing many times its size in memory.
	maxEntries = 10_000
	// keptOfOversized is how much of an entry too large to read goes to quarantine.
	keptOfOversized = 64 << 10
)

func decodePage(body []byte) (schema.Page, error) {
	entries, err := decodeEntries(body)
	if errors.Is(err, jsonscan.ErrTooDeep) {
		entries, err = decodeAroundDeep(body)
	}
	if err != nil {
		return schema.Page{}, fmt.Errorf("the answer is not a page of events: %w", err)
	}
	return schema.Page{Entries: entries, Size: len(body)}, nil
}

// decodeAroundDeep reads a page whose deepest parts are blanked out, and marks the entries that had such parts.
func decodeAroundDeep(body []byte) ([]schema.Entry, error) {
	shallow := jsonscan.Shallow(body)
	entries, err := decodeEntries(shallow)
	if err != nil {
		return nil, err
	}
	at := 0
	for i, entry := range entries {
		at += bytes.Index(shallow[at:], entry.Raw)
		if original := body[at : at+len(entry.Raw)]; !bytes.Equal(original, entry.Raw) {
			entries[i] = schema.Entry{Event: schema.Event{ID: entry.ID}, Defect: jsonscan.ErrTooDeep.Error(), Raw: original}
		}
		at += len(entry.Raw)
	}
	return entries, nil
}

// decodeEntries returns, along with an error, what it had read by then.
func decodeEntries(body []byte) ([]schema.Entry, error) {
	var entries []schema.Entry
	var members, arrays int
	s := jsonscan.New(body)
	s.Object(func(name []byte) {
		if string(name) != "data" {
			return
		}
		members++
		isArray := s.Array(func() {
			if entry := scanEntry(s); len(entries) <= maxEntries {
				entries = append(entries, entry)
			}
		})
		if isArray {
			arrays++
		}
	})
	switch err := s.Finish(); {
	case err != nil:
		return entries, err
	case members != 1 || arrays != 1:
		return entries, errors.New(`it needs exactly one "data" array`)
	case len(entries) > maxEntries:
		return entries, fmt.Errorf("it has more than %d entries", maxEntries)
	}
	return entries, nil
}

func scanEntry(s *jsonscan.Scanner) schema.Entry {
	var entry schema.Entry
	var inner envelope
	entry.Raw = s.Raw(func() {
		s.Object(func(name []byte) {
			switch string(name) {
			case "id":
				entry.ID, _ = s.ID()
			case "type":
				entry.Type = s.Text()
			case "status":
				entry.Status = s.Text()
			case "created_at":
				entry.CreatedAt = s.Time()
			case "payload":
				inner = scanEnvelope(s)
			}
		})
	})
	entry.Payload = inner.Payload

	switch {
	case entry.ID == "":
		entry.Defect = "the entry has no usable ID"
	case inner.Payload == nil:
		entry.Defect = "the entry has no payload"
	case !inner.isObject:
		entry.Defect = "the payload is not an object"
	case inner.hasID && inner.ID != entry.ID:
		entry.Defect = "the payload carries another ID"
	default:
		// The payload's word comes first, so that an event is the same by either path.
		entry.Type = cmp.Or(inner.Type, entry.Type)
		entry.CreatedAt = cmp.Or(inner.CreatedAt, entry.CreatedAt)
		entry.Subject = inner.Subject
	}
	return entry
}

// oversized makes a page of the beginning of one entry that is too large to read,
// so that it can't block the log. It needs the entry's ID, or the payload's, to be there.
func oversized(tooLarge *client.TooLargeError) (schema.Page, bool) {
	prefix := bytes.Clone(tooLarge.Prefix[:keptOfOversized])
	entries, _ := decodeEntries(prefix)
	if len(entries) != 1 {
		return schema.Page{}, false
	}
	inPayload, _ := Webhook{}.Parse(entries[0].Payload)
	entry := schema.Entry{
		Event:  schema.Event{ID: cmp.Or(entries[0].ID, inPayload.ID)},
		Defect: fmt.Sprintf("%v for this entry alone; only its beginning is kept", tooLarge),
		Raw:    prefix,
	}
	return schema.Page{Entries: []schema.Entry{entry}, Size: len(prefix)}, entry.ID != ""
}
