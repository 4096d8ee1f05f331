package forward

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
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
	to, err := url.Parse(server.URL + "/hooks/tok3n?k=v")
	require.NoError(t, err)
	target, err := NewTarget(to, renable.Webhook{}, func() string { return secret }, 1)
	require.NoError(t, err)
	return target, server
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
