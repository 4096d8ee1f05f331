package watcher

import (
	"cmp"

	"github.com/catchup/catchup/client/internal/eventlog"
	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/schema"
)

var format = eventlog.Format{Entry: scanEntry}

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
		// The payload's values win, so that an event is the same from the log as from its webhook.
		entry.Type = cmp.Or(inner.Type, entry.Type)
		entry.CreatedAt = cmp.Or(inner.CreatedAt, entry.CreatedAt)
		entry.Subject = inner.Subject
	}
	return entry
}
