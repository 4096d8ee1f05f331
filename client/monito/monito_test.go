package monito_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/monito"
	"github.com/catchup/catchup/schema"
)

// printf '%s' "1787912400.$body" | openssl dgst -sha256 -hmac "$secret"
const (
	body   = `{"id":"evt_1","price":"€5"}`
	secret = "monito-secret"
	digest = "7c84f8cb450dd9e1875837c21c8dab6733afe8f5ca19cf620786c5e84f802a2c"
)

var signedAt = time.Unix(1787912400, 0)

func verify(id, timestamp, signature string, now time.Time) error {
	header := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {signature}}
	_, err := monito.Webhook{}.Verify(&http.Request{Header: header}, []byte(body), []string{secret}, now)
	return err
}

func TestOnlyTheDocumentedFormsOfTheHeadersPass(t *testing.T) {
	require.NoError(t, verify("dlv_1", "1787912400", "v1="+digest, signedAt))
	for _, headers := range [][3]string{
		{"", "1787912400", "v1=" + digest},
		{"dlv_1", "01787912400", "v1=" + digest},
		{"dlv_1", "1787912400000", "v1=" + digest},
		{"dlv_1", "1787912400", digest},
		{"dlv_1", "1787912400", "v1," + digest},
		{"dlv_1", "1787912400", "v1=" + strings.ToUpper(digest)},
		{"dlv_1", "1787912400", "v1=" + digest + ",v1=" + digest},
		{"dlv_1", "1787912400", "v1=" + digest + "\n"},
	} {
		require.ErrorIs(t, verify(headers[0], headers[1], headers[2], signedAt), schema.ErrUnsigned, headers)
	}
	require.ErrorIs(t, verify("dlv_1", "1787912401", "v1="+digest, signedAt), schema.ErrWrongSecret)
	require.ErrorIs(t, verify("dlv_1", "1787912400", "v1="+digest, signedAt.Add(301*time.Second)), schema.ErrClockSkew)
}

func FuzzHeaders(f *testing.F) {
	f.Add("dlv_1", "1787912400", "v1="+digest)
	f.Add("", "-1", "v1=")
	f.Fuzz(func(t *testing.T, id, timestamp, signature string) {
		genuine := id != "" && timestamp == "1787912400" && signature == "v1="+digest
		require.Equal(t, genuine, verify(id, timestamp, signature, signedAt) == nil)
	})
}

func TestTheSubjectIsTheWatchOrElseTheProduct(t *testing.T) {
	for data, want := range map[string]string{
		`{"product":{"id":"prd_1"},"watchId":"wat_1"}`:       "wat_1",
		`{"product":{"id":"prd_1"},"watch":{"id":"wat_2"}}`:  "wat_2",
		`{"change":{"id":"chg_1"},"product":{"id":"prd_1"}}`: "prd_1",
		`null`: "",
	} {
		payload := []byte(`{"id":"evt_1","type":"a.b","createdAt":"2026-08-21T12:00:00.250Z","data":` + data + `}`)
		event, err := monito.Webhook{}.Parse(payload)
		require.NoError(t, err)
		assert.Equal(t, schema.Event{ID: "evt_1", Type: "a.b", Subject: want, CreatedAt: time.Date(2026, 8, 21, 12, 0, 0, 25e7, time.UTC), Payload: payload}, event)
	}
}

func TestReplayKeepsAnIDInItsPathSegmentAndSendsTheKeyAsTold(t *testing.T) {
	var seen []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen = append(seen, r.Method+" "+r.RequestURI+" "+r.Header.Get("Authorization")+"|"+r.Header.Get("X-Api-Key"))
		w.WriteHeader(http.StatusAccepted)
	}))
	defer server.Close()

	api := monito.API{Key: "key", BaseURL: server.URL + "/"}
	require.NoError(t, api.Replay(t.Context(), "a/../b?c"))
	api.AuthHeader = "x-api-key"
	require.NoError(t, api.Replay(t.Context(), "dlv_1"))
	require.Error(t, api.Replay(t.Context(), ".."))
	assert.Equal(t, []string{"POST /v1/webhook-deliveries/a%2F..%2Fb%3Fc/replay Bearer key|", "POST /v1/webhook-deliveries/dlv_1/replay |key"}, seen)
}
