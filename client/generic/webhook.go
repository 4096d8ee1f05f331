package generic

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/catchup/catchup/client/internal/eventlog"
	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/client/internal/signature"
	"github.com/catchup/catchup/client/standard"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/schema/bom"
)

// A Webhook is a described provider's form of webhook. Where the description has none, it is that of Standard Webhooks.
type Webhook struct {
	Provider *Provider
}

func (w Webhook) rules() *webhookRules {
	if w.Provider.webhook == nil {
		return &webhookRules{scheme: schemeStandard}
	}
	return w.Provider.webhook
}

// Verify authenticates a request in constant time, and returns the index of the secret that matched.
func (w Webhook) Verify(request *http.Request, body []byte, secrets []string, now time.Time) (int, error) {
	r := w.rules()
	switch r.scheme {
	case schemeStandard:
		return standard.Webhook{}.Verify(request, body, secrets, now)
	case schemeBasic:
		return verifyBasic(request, secrets)
	}
	claim, err := r.claimIn(request.Header)
	if err != nil {
		return 0, err
	}
	id := w.Provider.event.readID(request.Header, nil)
	sign := func(secret string) string { return r.mac(secret, id, claim.Timestamp, body) }
	if claim.Timestamp == "" {
		return claim.Match(sign, secrets)
	}
	return claim.VerifyWith(sign, secrets, now)
}

func verifyBasic(request *http.Request, secrets []string) (int, error) {
	user, password, ok := request.BasicAuth()
	if !ok {
		return 0, fmt.Errorf("%w: it needs Basic auth", schema.ErrUnsigned)
	}
	// Digests are compared, so that not even the secret's length shows.
	digest := func(credentials string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(credentials))) }
	return signature.Claim{Signatures: []string{digest(user + ":" + password)}}.Match(digest, secrets)
}

func (r *webhookRules) claimIn(header http.Header) (signature.Claim, error) {
	claim := signature.Claim{Timestamp: header.Get(r.timeHeader), InMilliseconds: r.inMilliseconds}
	value := strings.Join(header.Values(r.header), " ")
	for _, match := range r.signatures.FindAllStringSubmatch(value, -1) {
		if r.inHex {
			match[1] = strings.ToLower(match[1])
		}
		claim.Signatures = append(claim.Signatures, match[1])
	}
	if r.sentAt != nil {
		if match := r.sentAt.FindStringSubmatch(value); match != nil {
			claim.Timestamp = match[1]
		}
	}
	switch {
	case claim.Timestamp == "" && r.timeHeader != "":
		return claim, fmt.Errorf("%w: it needs %s", schema.ErrUnsigned, r.timeHeader)
	case len(claim.Signatures) == 0 || (claim.Timestamp == "" && r.sentAt != nil):
		return claim, fmt.Errorf("%w: it needs %s: %s", schema.ErrUnsigned, r.header, r.value)
	}
	return claim, nil
}

func (r *webhookRules) mac(secret, id, timestamp string, body []byte) string {
	before, after, _ := strings.Cut(r.signs, "{body}")
	fill := strings.NewReplacer("{time}", timestamp, "{id}", id)
	mac := hmac.New(r.algorithm, []byte(secret))
	mac.Write([]byte(fill.Replace(before)))
	mac.Write(body)
	mac.Write([]byte(fill.Replace(after)))
	if r.inHex {
		return hex.EncodeToString(mac.Sum(nil))
	}
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Sign sets the headers that the provider would for an event sent now. The event's payload is the whole body: see [Webhook.Wrap].
func (w Webhook) Sign(header http.Header, event schema.Event, secret string, now time.Time) error {
	w.Provider.event.setHeaders(header, event)
	r := w.rules()
	switch r.scheme {
	case schemeStandard:
		return standard.Webhook{}.Sign(header, event, secret, now)
	case schemeBasic:
		if !strings.Contains(secret, ":") {
			return errors.New("a secret for Basic auth is written as USER:PASSWORD")
		}
		header.Set("Authorization", basicAuth(secret))
		return nil
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	if r.inMilliseconds {
		timestamp = strconv.FormatInt(now.UnixMilli(), 10)
	}
	if r.timeHeader != "" {
		header.Set(r.timeHeader, timestamp)
	}
	signed := r.mac(secret, w.Provider.event.readID(header, nil), timestamp, event.Payload)
	header.Set(r.header, strings.NewReplacer("{time}", timestamp, "{signature}", signed).Replace(r.value))
	return nil
}

// Wrap returns the body that carries one event: a batch of one if the provider sends batches, and otherwise the payload itself.
func (w Webhook) Wrap(payload []byte) []byte {
	batch := w.rules().batch
	if !batch.isSet() {
		return payload
	}
	body := slices.Concat([]byte("["), bom.Trim(payload), []byte("]"))
	for _, step := range slices.Backward(batch.steps) {
		name, _ := json.Marshal(step)
		body = fmt.Appendf(nil, "{%s:%s}", name, body)
	}
	return body
}

// Events returns what an authentic request carries. An event of a batch that has no ID comes as a defect, and holds up no other.
func (w Webhook) Events(header http.Header, body []byte) ([]schema.Entry, error) {
	paths, r := w.Provider.event, w.rules()
	if r.batch.isSet() {
		read := func(s *jsonscan.Scanner) schema.Event { return paths.read(header, s.Raw(s.Skip)) }
		batch, err := eventlog.Format{Items: r.batch.steps, Entry: eventlog.Bare(read)}.Decode(body)
		return batch.Entries, errors.Unwrap(err)
	}
	event := paths.read(header, body)
	if r.scheme == schemeStandard && slices.Contains([]string{"webhook-id", "svix-id"}, strings.ToLower(paths.id[0].header)) {
		event.ID, _ = standard.Webhook{}.EventID(header) // of the two names, the one that is signed
	}
	if event.ID == "" {
		return nil, paths.noID()
	}
	return []schema.Entry{{Event: event}}, nil
}

// Parse finds the ID, type, subject and time in a payload.
func (w Webhook) Parse(payload []byte) (schema.Event, error) { return w.Provider.event.parse(payload) }
