package watcher_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/schema"
)

// printf '%s' "1787912400.$body" | openssl dgst -sha256 -hmac "$secret"
const (
	body   = `{"id":"evt_1", "note":"Hôtel"}`
	secret = "whsec_c2VjcmV0"
	digest = "6f34944494020cdf1fc14203d1a0ff34a28ea0f7e9f7c47c90b89b4b79f29207"
)

var signedAt = time.Unix(1787912400, 0)

func verify(header, body string, now time.Time, secrets ...string) (int, error) {
	return watcher.Webhook{}.Verify(&http.Request{Header: http.Header{"Oex-Signature": {header}}}, []byte(body), secrets, now)
}

func TestTheSignatureHeaderIsReadInAnyOrderAndSpacing(t *testing.T) {
	for _, header := range []string{
		"t=1787912400,v1=" + digest,
		"v1=" + digest + ", t=1787912400",
		" t = 1787912400 ,v0=old, v1=00,v1 = " + digest + ",",
	} {
		matched, err := verify(header, body, signedAt, "whsec_old", secret)
		require.NoError(t, err, header)
		assert.Equal(t, 1, matched)
	}
	assert.Equal(t, "t=1787912400,v1="+digest, watchertest.Signature(secret, signedAt, []byte(body)))
}

func TestARefusalNamesItsCause(t *testing.T) {
	for header, want := range map[string]error{
		"":                               schema.ErrUnsigned,
		"t=,v1=":                         schema.ErrUnsigned,
		"v1=" + digest:                   schema.ErrUnsigned,
		"t=1787912400":                   schema.ErrUnsigned,
		"t=+1787912400,v1=" + digest:     schema.ErrUnsigned,
		"t=1,t=1787912400,v1=" + digest:  schema.ErrUnsigned,
		"t=99999999999999999999999,v1=0": schema.ErrUnsigned,
		"t=1787912401,v1=" + digest:      schema.ErrWrongSecret,
		"t=1787912400,v1=" + digest[1:]:  schema.ErrWrongSecret,
		"t=1787912400,v1=" + strings.ToUpper(digest): schema.ErrWrongSecret,
	} {
		_, err := verify(header, body, signedAt, secret)
		require.ErrorIs(t, err, want, header)
	}
	_, err := verify("t=1787912400,v1="+digest, body+"\n", signedAt, secret)
	require.ErrorIs(t, err, schema.ErrWrongSecret)
	_, err = verify(watchertest.Signature("", signedAt, []byte(body)), body, signedAt, "")
	require.ErrorIs(t, err, schema.ErrWrongSecret, "an empty secret signs nothing")
}

func TestFiveMinutesAreToleratedEachWay(t *testing.T) {
	for seconds, want := range map[time.Duration]error{300: nil, -300: nil, 301: schema.ErrClockSkew, -301: schema.ErrClockSkew} {
		_, err := verify("t=1787912400,v1="+digest, body, signedAt.Add(seconds*time.Second), secret)
		assert.ErrorIs(t, err, want, seconds)
	}
}

func FuzzSignatureHeader(f *testing.F) {
	f.Add("t=1787912400,v1=" + digest)
	f.Add(" v1=,=,t==1,")
	f.Fuzz(func(t *testing.T, header string) {
		if _, err := verify(header, body, signedAt, secret); err == nil {
			require.Contains(t, header, digest)
			require.Contains(t, header, "1787912400")
		}
	})
}

func TestABodyNeedsAnID(t *testing.T) {
	for _, body := range []string{``, `{`, `[]`, `"id"`, `{}`, `{"id":""}`, `{"id":7}`, `{"ID":"a"}`, `{"id":"a"} x`, `{"data":{"id":"a"}}`} {
		_, err := watcher.Webhook{}.Parse([]byte(body))
		require.Error(t, err, body)
	}
	const sparse = " {\"id\":\"a\",\"new\":[],\"data\":{\"user_id\":42}}\r\n"
	event, err := watcher.Webhook{}.Parse([]byte(sparse))
	require.NoError(t, err)
	assert.Equal(t, schema.Event{ID: "a", Subject: "42", Payload: []byte(sparse)}, event)
}

func TestPayloadIsExactWithMoneyAndTolerant(t *testing.T) {
	var payload watcher.Payload
	require.NoError(t, json.Unmarshal([]byte(`{"id":"a","created_at":null,"new":1,
		"data":{"user_id":"u","watch":null,"current":{"total":90071992547409.93,"currency":"USD","board":null}}}`), &payload))
	assert.Equal(t, watcher.Payload{ID: "a", Data: watcher.Data{UserID: "u", Current: &watcher.Price{Total: "90071992547409.93", Currency: "USD"}}}, payload)
}

func TestTheSecretIsFoundInAnAnswerOfAnyShapeOrNotGuessed(t *testing.T) {
	for answer, want := range map[string]string{
		`{"secret":"whsec_a"}`:                                 "whsec_a",
		`{"data":{"id":"wh_1","signing_secret":"whsec_a\/b"}}`: "whsec_a/b",
		`{"preview":"whsec_a…","secret":"s3"}`:                 "s3",
		`["whsec_a","whsec_a"]`:                                "whsec_a",
		`{"old":"whsec_a","new":"whsec_b"}`:                    "",
		`{"whsec_name":1,"note":"whsec_ is shown once"}`:       "",
		`{"secret":"whsec_a\nb"}`:                              "",
		`{"secret":"whsec_a`:                                   "",
	} {
		got, err := new(watcher.API).SecretIn([]byte(answer))
		assert.Equal(t, want, got, answer)
		assert.Equal(t, want == "", err != nil, answer)
	}
}
