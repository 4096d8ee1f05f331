package forward

import (
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/monito"
	"github.com/catchup/catchup/client/renable"
	"github.com/catchup/catchup/client/standard"
	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

const (
	secret = "whsec_c2VjcmV0LWJ5dGVz"
	// printf '%s' '1787912400.{"id":"evt_1"}' | openssl dgst -sha256 -hmac whsec_c2VjcmV0LWJ5dGVz
	nativeDigest = "38fd1cbe368112b23e1456b873379ec8f274fdee4e6eb403733a3ac02fcb9104"
	// printf '%s' 'evt_1.1787912400.{"id":"evt_1"}' | openssl dgst -sha256 -hmac secret-bytes -binary | base64
	standardDigest = "rjQAnSzze2pFpbVczcT+LHcxXw0j+OwOvTKqnATaYyw="
)

func TestEachSchemeSignsAsItsProviderDoes(t *testing.T) {
	for signer, want := range map[Signer]http.Header{
		watcher.Webhook{}: {"Oex-Signature": {"t=1787912400,v1=" + nativeDigest}},
		monito.Webhook{}:  {"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {"1787912400"}, "Webhook-Signature": {"v1=" + nativeDigest}},
		renable.Webhook{}: {"Authorization": {"Bearer " + secret}},
		standard.Webhook{}: {
			"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {"1787912400"}, "Webhook-Signature": {"v1," + standardDigest},
			"Svix-Id": {"evt_1"}, "Svix-Timestamp": {"1787912400"}, "Svix-Signature": {"v1," + standardDigest},
		},
	} {
		got := http.Header{}
		require.NoError(t, signer.Sign(got, schema.Event{ID: "evt_1", Payload: []byte(`{"id":"evt_1"}`)}, secret, time.Unix(1787912400, 0)))
		assert.Equal(t, want, got)
	}
}

func newTarget(t *testing.T, application http.HandlerFunc) (*Target, *httptest.Server) {
	server := httptest.NewServer(application)
	t.Cleanup(server.Close)
	target, err := NewTarget(optionsFor(t, server))
	require.NoError(t, err)
	return target, server
}

func optionsFor(t *testing.T, server *httptest.Server) Options {
	to, err := url.Parse(server.URL + "/hooks/tok3n?k=v")
	require.NoError(t, err)
	return Options{URL: to, Signer: renable.Webhook{}, Secret: func() string { return secret }, Connections: 1}
}

func TestThePayloadGoesByteForByteAndAnOddIDStaysText(t *testing.T) {
	const payload = "{ \"a\": \"\xff\" }\r\n"
	target, _ := newTarget(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "POST /hooks/tok3n?k=v "+payload, r.Method+" "+r.RequestURI+" "+string(body))
		assert.Equal(t, http.Header{
			"Authorization": {"Bearer " + secret}, "Content-Type": {"application/json"}, "Content-Length": {"14"}, "User-Agent": {"catchup"},
			"Catchup-Source": {"eu"}, "Catchup-Attempt": {"3"}, "Catchup-Event-Id": {"a%0D%0AX:%20%C3%A9"}, "Idempotency-Key": {"a%0D%0AX:%20%C3%A9"},
		}, r.Header)
		w.WriteHeader(http.StatusNoContent)
	})
	require.NoError(t, target.Handle(t.Context(), reconcile.Delivery{Source: "eu", Attempt: 3, Event: schema.Event{ID: "a\r\nX: é", Payload: []byte(payload)}}))
}

func TestARedirectIsARefusalAndNoSecretComesBack(t *testing.T) {
	target, server := newTarget(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "/elsewhere")
		http.Error(w, "you sent "+r.Header.Get("Authorization"), http.StatusTemporaryRedirect)
	})
	assert.Equal(t, &reconcile.StatusError{Code: http.StatusTemporaryRedirect, Excerpt: "you sent Bearer [secret]\n"}, target.Handle(t.Context(), reconcile.Delivery{}))

	server.Close()
	err := target.Handle(t.Context(), reconcile.Delivery{})
	require.ErrorContains(t, err, "can't be reached")
	assert.NotContains(t, err.Error()+target.String(), "tok3n")
}

func TestNoSecretSurvivesInAnAnswerHoweverItIsEscaped(t *testing.T) {
	to, err := url.Parse("https://example.com/hooks/T0K3N/abcdefghij?key=s3cr%2Bt%3D&v=1")
	require.NoError(t, err)
	headers := http.Header{"Authorization": {"Bearer gate_71c2"}, "X-Pin": {"open"}}
	for answer, want := range map[string]string{
		"Cannot POST /hooks/T0K3N/abcdefghij?key=s3cr%2Bt%3D&v=1": "Cannot POST [secret]",
		`{"path":"\/hooks\/T0K3N\/abcdefghij"}`:                   `{"path":"\/hooks\/[secret]\/[secret]"}`,
		"bad key s3cr+t=, in version 1":                           "bad key [secret], in version 1",
		"token gate_71c2 and pin open, signed by " + secret:       "token [secret] and pin [secret], signed by [secret]",
	} {
		assert.Equal(t, want, redact(answer, to, headers, secret))
	}
}

func TestAGatewayGetsItsHeadersOverAPrivateCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "billing.internal gate", r.Host+" "+r.Header.Get("X-Key"))
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	options := optionsFor(t, server)
	options.Headers = func() http.Header { return http.Header{"X-Key": {"gate"}, "Host": {"billing.internal"}} }
	target, err := NewTarget(options)
	require.NoError(t, err)
	require.ErrorAs(t, target.Handle(t.Context(), reconcile.Delivery{}), new(net.Error), "an unknown certificate is no event's fault")

	options.RootCAs = x509.NewCertPool()
	options.RootCAs.AddCert(server.Certificate())
	target, err = NewTarget(options)
	require.NoError(t, err)
	require.NoError(t, target.Handle(t.Context(), reconcile.Delivery{}))

	options.Headers = func() http.Header { return http.Header{"Authorization": {"Bearer gate"}} }
	_, err = NewTarget(options)
	assert.ErrorIs(t, err, ErrOwnHeader, "Renable's secret goes there")
}

func TestARequestOnAConnectionThatWasJustClosedIsSentAgainOnce(t *testing.T) {
	var requests atomic.Int32
	target, _ := newTarget(t, func(http.ResponseWriter, *http.Request) {
		if n := requests.Add(1); n == 2 || n > 4 {
			panic(http.ErrAbortHandler)
		}
	})
	delivery := reconcile.Delivery{Event: schema.Event{Payload: []byte("{}")}}
	for range 3 {
		require.NoError(t, target.Handle(t.Context(), delivery))
	}
	require.ErrorAs(t, target.Handle(t.Context(), delivery), new(net.Error))
	assert.EqualValues(t, 6, requests.Load())
}

func TestARefusalCarriesTheWaitThatItAsksFor(t *testing.T) {
	target, _ := newTarget(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "2")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	assert.Equal(t, &reconcile.StatusError{Code: http.StatusTooManyRequests, RetryAfter: 2 * time.Second}, target.Handle(t.Context(), reconcile.Delivery{}))
}

func TestAPayloadGoesWithTheContentTypeOfItsForm(t *testing.T) {
	for payload, want := range map[string]string{
		`{"a":1}`: "application/json", "\ufeff [1]\n": "application/json", `{"cut`: "application/json", "7": "application/json",
		"id=evt_1&note=a+b": "application/x-www-form-urlencoded", "--x1\r\nA: b\r\n\r\nc\r\n--x1--\r\n": "multipart/form-data; boundary=x1",
		"<?xml version='1.0'?><a/>": "text/xml; charset=utf-8", "a = b": "text/plain; charset=utf-8",
	} {
		assert.Equal(t, want, contentType([]byte(payload)), payload)
	}
}
