// Package standard takes and signs webhooks by the Standard Webhooks specification, which has no event log.
package standard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/schema"
)

// prefixes begin the headers' names: the specification's, and that of Svix, from which it grew.
var prefixes = []string{"Webhook-", "Svix-"}

// Webhook is the specification's symmetric scheme, v1. An event's ID is the header's, and its
// subject is data.customer_id, data.user_id or data.id. The body may be anything.
type Webhook struct{}

// headers returns the first set that is complete.
func headers(header http.Header) (id, timestamp, signatures string) {
	for _, prefix := range prefixes {
		id, timestamp, signatures = header.Get(prefix+"Id"), header.Get(prefix+"Timestamp"), header.Get(prefix+"Signature")
		if id != "" && timestamp != "" && signatures != "" {
			return id, timestamp, signatures
		}
	}
	return "", "", ""
}

// Verify checks the three webhook-* or svix-* headers, and returns the index of the secret that matched.
func (Webhook) Verify(r *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	id, timestamp, signatures := headers(r.Header)
	claim := signature.Claim{Timestamp: timestamp, Signatures: strings.Fields(signatures)}
	if !slices.ContainsFunc(claim.Signatures, func(s string) bool { return strings.HasPrefix(s, "v1,") }) {
		return 0, fmt.Errorf("%w: it needs webhook-id, webhook-timestamp and a symmetric, v1, webhook-signature", schema.ErrUnsigned)
	}
	return claim.VerifyWith(func(secret string) string { return sign(secret, id, timestamp, body) }, secrets, now)
}

// Sign sets both sets of headers for an event sent now.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signed := sign(secret, event.ID, timestamp, event.Payload)
	if signed == "" {
		return errors.New("a Standard Webhooks secret is base64 after its prefix; make one with: openssl rand -base64 32")
	}
	for _, prefix := range prefixes {
		header.Set(prefix+"Id", event.ID)
		header.Set(prefix+"Timestamp", timestamp)
		header.Set(prefix+"Signature", signed)
	}
	return nil
}

// sign returns "" for a malformed secret. Unlike Watcher's, the key is not the secret's text but the bytes that its base64 stands for.
func sign(secret, id, timestamp string, body []byte) string {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil || len(key) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// EventID returns the ID that the signature covers.
func (Webhook) EventID(header http.Header) (string, error) {
	id, _, _ := headers(header)
	if id == "" || len(id) > jsonscan.MaxIDLength || !utf8.ValidString(id) {
		return "", errors.New("webhook-id must be 1 to 1,024 bytes of UTF-8")
	}
	return id, nil
}

// Parse finds the type, subject and time where the body has the shape that the specification recommends. It never fails.
func (Webhook) Parse(payload []byte) (schema.Event, error) {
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
	return event, nil
}
