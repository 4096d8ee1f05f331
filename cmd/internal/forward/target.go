// Package forward is the HTTP end of the hand-off: it posts events to the user's application as their provider would.
package forward

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

// maxAnswer is how much of an answer is read. Reading a short one to its end lets the connection be used again.
const maxAnswer = 16 << 10

// A Signer sets the headers that authenticate an event.
type Signer interface {
	Sign(header http.Header, event schema.Event, secret string, now time.Time) error
}

// A Target is a [reconcile.Handler] that posts to a URL. It follows no redirect.
type Target struct {
	url       *url.URL
	signer    Signer
	secret    func() string
	transport http.RoundTripper
}

// NewTarget returns a Target that keeps up to so many connections open. It fails if signer can't use the secret.
func NewTarget(to *url.URL, signer Signer, secret func() string, connections int) (*Target, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = connections, connections
	transport.DisableCompression = true
	t := &Target{url: to, signer: signer, secret: secret, transport: transport}
	return t, signer.Sign(http.Header{}, schema.Event{}, secret(), time.Now())
}

// Handle posts the payload, freshly signed. Only a 2xx is success.
func (t *Target) Handle(ctx context.Context, delivery reconcile.Delivery) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "", bytes.NewReader(delivery.Payload))
	if err != nil {
		return err
	}
	request.GetBody = nil // or the transport, seeing Idempotency-Key, resends on every idle connection
	delivery.ID = headerSafe(delivery.ID)
	request.URL, request.Header = t.url, http.Header{
		"Content-Type":     {"application/json"},
		"User-Agent":       {"catchup"},
		"Catchup-Source":   {delivery.Source},
		"Catchup-Event-Id": {delivery.ID},
		"Catchup-Attempt":  {strconv.Itoa(delivery.Attempt)},
		"Idempotency-Key":  {delivery.ID},
	}
	secret := t.secret()
	if err := t.signer.Sign(request.Header, delivery.Event, secret, time.Now()); err != nil {
		return err
	}

	response, err := t.transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the application didn't answer in time: %w", err)
	} else if err != nil {
		return fmt.Errorf("the application can't be reached: %w", err)
	}
	defer response.Body.Close()
	answer := io.LimitReader(response.Body, maxAnswer)
	if response.StatusCode/100 == 2 {
		_, _ = io.Copy(io.Discard, answer)
		return nil
	}
	excerpt, _ := io.ReadAll(answer)
	return &reconcile.StatusError{Code: response.StatusCode, Excerpt: strings.ReplaceAll(string(excerpt), secret, "[secret]")}
}

// headerSafe percent-encodes an ID that a header couldn't carry as it is.
func headerSafe(id string) string {
	if strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' || r == '%' }) {
		return url.PathEscape(id)
	}
	return id
}

// String names the target. A path or query may hold a token, so a short digest stands in for them.
func (t *Target) String() string {
	name := t.url.Scheme + "://" + t.url.Host
	if rest := t.url.RequestURI(); rest != "/" {
		digest := sha256.Sum256([]byte(rest))
		name += fmt.Sprintf("/…%x", digest[:3])
	}
	return name
}
