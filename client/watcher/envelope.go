package watcher

import (
	"errors"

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
				s.Object(func(name []byte) {
					if string(name) == "user_id" {
						e.Subject = s.Text()
					}
				})
			}
		})
	})
	return e
}

func parse(payload []byte) (schema.Event, error) {
	s := jsonscan.New(payload)
	event := scanEnvelope(s).Event
	event.Payload = payload
	if err := s.Finish(); err != nil {
		return event, err
	}
	if event.ID == "" {
		return event, errors.New(`the body is not an object with a string "id"`)
	}
	return event, nil
}
