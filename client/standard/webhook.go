// Package standard takes and signs webhooks by the Standard Webhooks specification, which has no event log.
package standard

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

// The two schemes differ only in their headers' names. The specification grew from Svix's.
var specified, svix = schemeUnder("Webhook-"), schemeUnder("Svix-")

func schemeUnder(prefix string) *signature.HMAC {
	return &signature.HMAC{
		Header: prefix + "Signature", Value: "v1,{signature}", TimeHeader: prefix + "Timestamp", IDHeader: prefix + "Id",
		Signs: "{id}.{time}.{body}", Hash: sha256.New, Base64: true,
	}
}

// Webhook is the specification's symmetric scheme, v1. An event's ID is the header's, and its
// subject is data.customer_id, data.user_id or data.id. The body may be anything.
type Webhook struct{}

// schemeOf returns the first scheme whose three headers are all there, or nil.
func schemeOf(header http.Header) *signature.HMAC {
	for _, scheme := range []*signature.HMAC{specified, svix} {
		if header.Get(scheme.IDHeader) != "" && header.Get(scheme.TimeHeader) != "" && header.Get(scheme.Header) != "" {
			return scheme
		}
	}
	return nil
}

// Verify checks the three webhook-* or svix-* headers, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	scheme := schemeOf(r.Header)
	if scheme == nil || !strings.Contains(r.Header.Get(scheme.Header), "v1,") {
		return 0, fmt.Errorf("%w: it needs webhook-id, webhook-timestamp and a symmetric, v1, webhook-signature", schema.ErrUnsigned)
	}
	keys := make([]string, len(secrets))
	for i, secret := range secrets {
		keys[i] = keyOf(secret)
	}
	return scheme.Verify(r.Header, body, keys, now)
}

// Sign sets both sets of headers for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	key := keyOf(secret)
	if key == "" {
		return errors.New("a Standard Webhooks secret is base64 after its prefix; make one with: openssl rand -base64 32")
	}
	// The body is hashed once, as both sets have the same values.
	header.Set(specified.IDHeader, event.ID)
	specified.Sign(header, event.Payload, key, now)
	header.Set(svix.IDHeader, event.ID)
	header.Set(svix.TimeHeader, header.Get(specified.TimeHeader))
	header.Set(svix.Header, header.Get(specified.Header))
	return nil
}

// keyOf returns the bytes that a secret's base64 stands for, or "" if it is malformed.
func keyOf(secret string) string {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil {
		return ""
	}
	return string(key)
}

// SignedID returns the ID that a request's signature covers, or "" if that can't serve as an event's.
func SignedID(header http.Header) string {
	if scheme := schemeOf(header); scheme != nil && jsonscan.IsID(header.Get(scheme.IDHeader)) {
		return header.Get(scheme.IDHeader)
	}
	return ""
}

// Events returns the one event that a request carries, with the ID from its header.
func (Webhook) Events(header http.Header, body []byte) ([]schema.Entry, error) {
	event := scanBody(body)
	if event.ID = SignedID(header); event.ID == "" {
		return nil, errors.New("webhook-id must be 1 to 1,024 bytes of UTF-8")
	}
	return []schema.Entry{{Event: event}}, nil
}

// Parse finds the type, subject and time where the body has the shape that the specification recommends. It never fails.
func (Webhook) Parse(payload []byte) (schema.Event, error) { return scanBody(payload), nil }

func scanBody(payload []byte) schema.Event {
	event, s := schema.Event{Payload: payload}, jsonscan.New(payload)
	s.Object(func(name []byte) {
		switch string(name) {
		case "type":
			event.Type = s.Text()
		case "timestamp":
			event.CreatedAt = s.UnixTime()
		case "data":
			event.Subject = s.FirstOf("customer_id", "user_id", "id")
		}
	})
	return event
}
