package watcher

import (
	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/schema"
)

// envelope is what catchup itself needs of a webhook body.
type envelope struct {
	schema.Event
	isObject, hasID bool
}

func scanEnvelope(s *jsonscan.Scanner) envelope {
	var e envelope
	e.Payload = s.Raw(func() {
		e.isObject = s.Object(func(name []byte) {
			switch string(name) {
			case "id":
				e.ID, e.hasID = s.ID()
			case "type":
				e.Type = s.Text()
			case "created_at":
				e.CreatedAt = s.Time()
			case "data":
				e.Subject = s.LabelOf("user_id")
			}
		})
	})
	return e
}
