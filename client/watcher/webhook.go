package watcher

import (
	"fmt"
	"net/http"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

const signatureHeader = "Oex-Signature"

// Webhook is Watcher's form of webhook. An event's subject is its user.
type Webhook struct{}

// Verify checks the oex-signature header, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	claim, ok := signature.ParseHeader(r.Header.Get(signatureHeader))
	if !ok {
		return 0, fmt.Errorf("%w: oex-signature needs one t and a v1", schema.ErrUnsigned)
	}
	return claim.Verify(body, secrets, now)
}

// Parse finds the ID, type, subject and time in a webhook body.
func (Webhook) Parse(payload []byte) (schema.Event, error) {
	return jsonscan.Webhook(payload, func(s *jsonscan.Scanner) schema.Event { return scanEnvelope(s).Event })
}

// Sign sets the header that Watcher would for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	timestamp, signed := signature.Sign(secret, event.Payload, now)
	header.Set(signatureHeader, "t="+timestamp+",v1="+signed)
	return nil
}
