package jsonscan

import (
	"errors"

	"github.com/catchup/catchup/schema"
)

// Webhook reads a webhook body with scan, and insists on valid JSON and an ID.
// Along with an error it returns what could be read.
func Webhook(body []byte, scan func(*Scanner) schema.Event) (schema.Event, error) {
	s := New(body)
	event := scan(s)
	event.Payload = body
	if err := s.Finish(); err != nil {
		return event, err
	}
	if event.ID == "" {
		return event, errors.New(`it is not an object whose "id" is a string of 1 to 1,024 bytes`)
	}
	return event, nil
}
