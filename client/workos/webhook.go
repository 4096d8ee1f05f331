package workos

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

const signatureHeader = "Workos-Signature"

// Webhook is WorkOS's form of webhook. An event's subject is its user, or else its object.
type Webhook struct{}

// Verify checks the WorkOS-Signature header, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	claim, ok := signature.ParseHeader(r.Header.Get(signatureHeader))
	if !ok {
		return 0, fmt.Errorf("%w: WorkOS-Signature needs one t and a v1", schema.ErrUnsigned)
	}
	claim.InMilliseconds = true
	return claim.Verify(body, secrets, now)
}

// Sign sets the header that WorkOS would for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	timestamp := strconv.FormatInt(now.UnixMilli(), 10)
	header.Set(signatureHeader, "t="+timestamp+", v1="+signature.MAC(secret, timestamp, event.Payload))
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
