package stripe

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

var scheme = signature.HMAC{
	Header: "Stripe-Signature", Value: "t={time},v1={signature}", Pairs: true,
	Signs: "{time}.{body}", Hash: sha256.New,
}

// Webhook is Stripe's form of webhook. An event's subject is its customer, or else its object.
type Webhook struct{}

// Verify checks the Stripe-Signature header, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	return scheme.Verify(r.Header, body, secrets, now)
}

// Sign sets the header that Stripe would for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	scheme.Sign(header, event.Payload, secret, now)
	return nil
}

// Parse finds the ID, type, subject and time in a webhook body, a thin event's too.
func (Webhook) Parse(payload []byte) (schema.Event, error) {
	return jsonscan.Webhook(payload, scanEvent)
}

func scanEvent(s *jsonscan.Scanner) (event schema.Event) {
	s.Object(func(name []byte) {
		switch string(name) {
		case "id":
			event.ID, _ = s.ID()
		case "type":
			event.Type = s.Text()
		case "created":
			event.CreatedAt = s.UnixTime()
		case "related_object":
			event.Subject = cmp.Or(event.Subject, s.LabelOf("id"))
		case "data":
			s.At([]string{"object"}, func() { event.Subject = s.FirstOf("customer", "id") })
		}
	})
	return event
}
