package workos

import (
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

var scheme = signature.HMAC{
	Header: "Workos-Signature", Value: "t={time}, v1={signature}", Pairs: true,
	Signs: "{time}.{body}", Hash: sha256.New, Milliseconds: true,
}

// Webhook is WorkOS's form of webhook. An event's subject is its user, or else its object.
type Webhook struct{}

// Verify checks the WorkOS-Signature header, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	return scheme.Verify(r.Header, body, secrets, now)
}

// Sign sets the header that WorkOS would for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	scheme.Sign(header, event.Payload, secret, now)
	return nil
}

// Parse finds the ID, type, subject and time in a webhook body.
func (Webhook) Parse(payload []byte) (schema.Event, error) {
	return jsonscan.Webhook(payload, scanEvent)
}

func scanEvent(s *jsonscan.Scanner) (event schema.Event) {
	s.Object(func(name []byte) {
		switch string(name) {
		case "id":
			event.ID, _ = s.ID()
		case "event":
			event.Type = s.Text()
		case "created_at":
			event.CreatedAt = s.Time()
		case "data":
			event.Subject = s.FirstOf("user_id", "user", "id")
		}
	})
	return event
}
