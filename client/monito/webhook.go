// Package monito speaks to Monito, the price monitor. It documents no event log:
// what its webhooks didn't bring can only be had by replaying deliveries.
package monito

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

const (
	idHeader        = "Webhook-Id"
	timestampHeader = "Webhook-Timestamp"
	signatureHeader = "Webhook-Signature"
)

var (
	timestampForm = regexp.MustCompile(`^[0-9]{10}$`)
	signatureForm = regexp.MustCompile(`^v1=([0-9a-f]{64})$`)
)

// Webhook is Monito's form of webhook. An event's subject is its watch, or else its product.
type Webhook struct{}

// Verify checks the three Webhook-* headers, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	timestamp := sole(r.Header, timestampHeader)
	signed := signatureForm.FindStringSubmatch(sole(r.Header, signatureHeader))
	switch {
	case r.Header.Get(idHeader) == "":
		return 0, fmt.Errorf("%w: %s is missing", schema.ErrUnsigned, idHeader)
	case !timestampForm.MatchString(timestamp):
		return 0, fmt.Errorf("%w: %s must be ten digits", schema.ErrUnsigned, timestampHeader)
	case signed == nil:
		return 0, fmt.Errorf("%w: %s must be v1= and 64 lower-case hex digits", schema.ErrUnsigned, signatureHeader)
	}
	return signature.Claim{Timestamp: timestamp, Signatures: signed[1:]}.Verify(body, secrets, now)
}

// Sign sets the headers that Monito would for an event sent now. The event's ID stands in for a delivery's.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	timestamp, signed := signature.Sign(secret, event.Payload, now)
	header.Set(idHeader, event.ID)
	header.Set(timestampHeader, timestamp)
	header.Set(signatureHeader, "v1="+signed)
	return nil
}

func sole(header http.Header, name string) string {
	if values := header.Values(name); len(values) == 1 {
		return values[0]
	}
	return ""
}

// Parse finds the ID, type, subject and time in a webhook body. The ID is the
// event's, which stays the same across deliveries and replays.
func (Webhook) Parse(payload []byte) (schema.Event, error) {
	return jsonscan.Webhook(payload, func(s *jsonscan.Scanner) (event schema.Event) {
		s.Object(func(name []byte) {
			switch string(name) {
			case "id":
				event.ID, _ = s.ID()
			case "type":
				event.Type = s.Text()
			case "createdAt":
				event.CreatedAt = s.Time()
			case "data":
				event.Subject = scanSubject(s)
			}
		})
		return event
	})
}

func scanSubject(s *jsonscan.Scanner) string {
	var watchID, watch, product string
	s.Object(func(name []byte) {
		switch string(name) {
		case "watchId":
			watchID = s.Label()
		case "watch":
			watch = s.LabelOf("id")
		case "product":
			product = s.LabelOf("id")
		}
	})
	return cmp.Or(watchID, watch, product)
}
