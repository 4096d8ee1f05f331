package watcher

import (
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

var scheme = signature.HMAC{
	Header: "Oex-Signature", Value: "t={time},v1={signature}", Pairs: true,
	Signs: "{time}.{body}", Hash: sha256.New,
}

// Webhook is Watcher's form of webhook. An event's subject is its user.
type Webhook struct{}

// Verify checks the oex-signature header, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	return scheme.Verify(r.Header, body, secrets, now)
}

// Parse finds the ID, type, subject and time in a webhook body.
func (Webhook) Parse(payload []byte) (schema.Event, error) {
	return jsonscan.Webhook(payload, func(s *jsonscan.Scanner) schema.Event { return scanEnvelope(s).Event })
}

// Sign sets the header that Watcher would for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	scheme.Sign(header, event.Payload, secret, now)
	return nil
}
