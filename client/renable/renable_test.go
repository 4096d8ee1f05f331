package renable_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/renable"
	"github.com/catchup/catchup/schema"
)

const token = "3f9c1b7e5a2d48c6"

func verify(inPath, authorization string) (int, error) {
	r := &http.Request{Header: http.Header{"Authorization": {authorization}}}
	r.SetPathValue("token", inPath)
	return renable.Webhook{}.Verify(r, nil, []string{"", token}, time.Now())
}

func TestTheTokenComesInThePathOrAsABearerToken(t *testing.T) {
	for given, want := range map[[2]string]error{
		{token, ""}:                 nil,
		{token + "/", "Basic abc"}:  nil,
		{"/" + token + "//", ""}:    nil,
		{"", "Bearer " + token}:     nil,
		{"old", "bearer  " + token}: nil,
		{"", ""}:                    schema.ErrUnsigned,
		{"", token}:                 schema.ErrUnsigned,
		{"", "Bearer "}:             schema.ErrUnsigned,
		{"/", ""}:                   schema.ErrWrongSecret,
		{token[1:], ""}:             schema.ErrWrongSecret,
		{"", "Bearer 0" + token}:    schema.ErrWrongSecret,
	} {
		_, err := verify(given[0], given[1])
		assert.ErrorIs(t, err, want, given)
	}
}

func FuzzToken(f *testing.F) {
	f.Add("", "Bearer "+token)
	f.Add("/", "bearer")
	f.Fuzz(func(t *testing.T, inPath, authorization string) {
		if matched, err := verify(inPath, authorization); err == nil {
			require.Equal(t, 1, matched)
			require.Contains(t, inPath+" "+authorization, token)
		}
	})
}

func TestAMessageBecomesAnEvent(t *testing.T) {
	for members, want := range map[string]schema.Event{
		`"version":1,"test":false,"monitor":{"id":"m"},"catalog":{"id":"153"}`:               {Subject: "m/catalog/153"},
		`"version":1.0,"test":true,"channel":{"id":153},"catalog":null,"monitor":{"id":"m"}`: {Subject: "m/channel/153", Test: true},
		`"version":2`: {Warning: `the message's version is "2", and only 1 is known; its subject and time may be misread`},
	} {
		want.ID, want.Type, want.CreatedAt = "66f2", "monitor.cleared", time.Date(2026, 9, 24, 12, 0, 0, 0, time.UTC)
		want.Payload = []byte(`{"id":"66f2","type":"monitor.cleared","occurredAt":"2026-09-24T12:00:00.000Z",` + members + `}`)
		event, err := renable.Webhook{}.Parse(want.Payload)
		require.NoError(t, err)
		assert.Equal(t, want, event)
	}
}
