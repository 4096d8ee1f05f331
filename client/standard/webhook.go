// Package standard signs webhooks by the Standard Webhooks specification.
package standard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/catchup/catchup/schema"
)

// Webhook is the specification's symmetric scheme, v1.
type Webhook struct{}

// Sign sets the three webhook-* headers for an event sent now. Unlike Watcher's,
// the key is not the secret's text but the bytes that its base64 stands for.
func (Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil || len(key) == 0 {
		return errors.New("a Standard Webhooks secret is base64 after its prefix; make one with: openssl rand -base64 32")
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(event.ID + "." + timestamp + "."))
	mac.Write(event.Payload)

	header.Set("Webhook-Id", event.ID)
	header.Set("Webhook-Timestamp", timestamp)
	header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return nil
}
