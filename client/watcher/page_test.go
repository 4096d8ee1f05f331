package watcher

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/internal/jsonscan"
	"github.com/catchup/catchup/schema"
)

func decodeOne(t *testing.T, entry string) schema.Entry {
	t.Helper()
	page, err := format.Decode([]byte(`{"data": [ ` + entry + ` ], "more": 1}`))
	require.NoError(t, err)
	require.Len(t, page.Entries, 1)
	assert.Equal(t, entry, string(page.Entries[0].Raw))
	return page.Entries[0]
}

func TestAnEntryBecomesAnEvent(t *testing.T) {
	payload := `{"data":{"user_id":"usr_\u00e9"},"id":"evt_1","type":"a.b","created_at":"2026-08-28T12:20:00.5+02:00"}`
	entry := decodeOne(t, `{"id":"evt_1","status":"pending","type":"outer","payload" : `+payload+`}`)
	assert.Equal(t, schema.Event{
		ID: "evt_1", Type: "a.b", Subject: "usr_é", CreatedAt: time.Date(2026, 8, 28, 10, 20, 0, 5e8, time.UTC), Payload: []byte(payload),
	}, entry.Event)
	assert.Equal(t, "pending", entry.Status)
	assert.Empty(t, entry.Defect)
}

func TestTheEntrySuppliesWhatItsPayloadLacks(t *testing.T) {
	entry := decodeOne(t, `{"id":"evt_1","type":"outer","created_at":"2026-08-28T10:20:00Z","payload":{}}`)
	assert.Equal(t, schema.Event{ID: "evt_1", Type: "outer", CreatedAt: time.Date(2026, 8, 28, 10, 20, 0, 0, time.UTC), Payload: []byte("{}")}, entry.Event)
	assert.Empty(t, entry.Defect)
}

func TestOddPayloadsAreSoundAndKeptByteForByte(t *testing.T) {
	for _, members := range []string{
		`"big":9007199254740993,"f":1200.0,"e":1E400`,
		`"nul":"a\u0000b","half":"\ud800"`,
		"\r\n\t\"name\" : \"Hôtel <東京> & \\/\" ",
		`"k":1,"k":2`,
		"\"bytes\":\"\xff\xfe\",\"\xff\":1",
		`"type":7,"created_at":"yesterday","data":[]`,
		`"type":null,"created_at":"0000-01-01T00:00:00+14:00","data":{"user_id":{"a":1}}`,
		`"ID":"another","Data":{"user_id":"not this"}`,
	} {
		payload := `{"id":"evt_1",` + members + `}`
		entry := decodeOne(t, `{"id":"evt_1","status":3,"payload":`+payload+`}`)
		assert.Equal(t, schema.Event{ID: "evt_1", Payload: []byte(payload)}, entry.Event)
		assert.Empty(t, entry.Defect, payload)
	}
}

func TestDefectiveEntriesAreNamed(t *testing.T) {
	const noID = "the entry has no usable ID"
	for entry, want := range map[string][2]string{
		`{"id":"a"}`:                                              {"a", "the entry has no payload"},
		`{"id":"a","payload":null}`:                               {"a", "the payload is not an object"},
		`{"id":"a","payload":"{}"}`:                               {"a", "the payload is not an object"},
		`{"id":"a","payload":[{"id":"a"}]}`:                       {"a", "the payload is not an object"},
		`{"id":"a","payload":{"id":"b"}}`:                         {"a", "the payload carries another ID"},
		`{"id":"7","payload":{"id":7}}`:                           {"7", "the payload carries another ID"},
		`{"payload":{"id":"a"}}`:                                  {"", noID},
		`{"id":7,"payload":{}}`:                                   {"", noID},
		`{"id":"","payload":{}}`:                                  {"", noID},
		`{"id":"a\ud800","payload":{}}`:                           {"", noID},
		"{\"id\":\"a\xff\",\"payload\":{}}":                       {"", noID},
		`null`:                                                    {"", noID},
		`{"id":"` + strings.Repeat("a", 1025) + `","payload":{}}`: {"", noID},
	} {
		got := decodeOne(t, entry)
		assert.Equal(t, want, [2]string{got.ID, got.Defect}, entry)
	}
}

func TestAnEntryNestedTooDeepIsKeptWholeAndSparesItsNeighbours(t *testing.T) {
	deep := `{"payload":{"a":"[\"[","b":` + strings.Repeat(`[{"]":`, 6000) + "1" + strings.Repeat("}]", 6000) + `},"id":"deep"}`
	page, err := format.Decode([]byte(`{"data":[{"id":"a","payload":{}},` + deep + `,{"id":"b","payload":{"c":[[1]]}}]}`))
	require.NoError(t, err)
	require.Len(t, page.Entries, 3)
	assert.Equal(t, schema.Entry{Event: schema.Event{ID: "deep"}, Defect: "the JSON is nested about 10,000 deep, or more", Raw: []byte(deep)}, page.Entries[1])
	assert.Equal(t, schema.Event{ID: "b", Payload: []byte(`{"c":[[1]]}`)}, page.Entries[2].Event)
	assert.Empty(t, page.Entries[0].Defect+page.Entries[2].Defect)
}

func TestWhatIsNoPageIsNotAnEmptyLog(t *testing.T) {
	for _, body := range []string{
		``, `<html>Sign in</html>`, `null`, `[]`, `{}`, `{"error":"secret"}`, `{"data":null}`, `{"data":{}}`, `{"Data":[]}`,
		`{"data":[{"id":"secret"}],"data":[]}`, `{"data":[]} secret`, `{"data":[]}{"data":[]}`, `{"data":[{"secret":NaN}]}`, `{"data":[{"id":"secret"`,
		`{"data":[` + strings.Repeat("0,", 10_000) + `0]}`,
	} {
		_, err := format.Decode([]byte(body))
		require.ErrorContains(t, err, "not a page of events", body)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestEveryTruncationOfAPageCountsAsACutBody(t *testing.T) {
	body := []byte(`{"data":[{"id":"a","payload":{"id":"a","n":12.5,"ok":true,"s":"\u00e9é"}}, {"id":"b","payload":null}]}`)
	for length := range len(body) {
		_, err := format.Decode(body[:length])
		require.ErrorIs(t, err, io.ErrUnexpectedEOF, "%s", body[:length])
	}
}

// FuzzDecodePage checks the decoder against the standard library's.
func FuzzDecodePage(f *testing.F) {
	f.Add([]byte(`{"data":[]}`))
	f.Add([]byte(`{"data":[{"id":"a","status":"failed","payload":{"id":"a","created_at":"2026-08-28T10:20:00+00:00","data":{"user_id":"u"}}}]}`))
	f.Add([]byte(` {"x":[{}], "d\u0061ta" : [ null , {"id":"\u0061","payload":1,"payload":{"k":1,"k":2}} ] } `))
	f.Add([]byte(`{"data":[{"id":"a","payload":{"id":"b"`))
	f.Fuzz(func(t *testing.T, body []byte) {
		original := bytes.Clone(body)
		page, err := format.Decode(body)
		require.Equal(t, original, body, "the decoder changed its input")
		if err != nil || !bytes.Equal(body, jsonscan.Shallow(body)) {
			return // the standard library has a depth limit too
		}
		var members map[string]json.RawMessage
		var entries []json.RawMessage
		require.NoError(t, json.Unmarshal(body, &members))
		require.NoError(t, json.Unmarshal(members["data"], &entries))
		require.Len(t, page.Entries, len(entries))
		for i, entry := range page.Entries {
			require.Equal(t, string(entries[i]), string(entry.Raw))
			if entry.Defect == "" {
				var id string
				require.NoError(t, json.Unmarshal(entries[i], &members))
				require.NoError(t, json.Unmarshal(members["id"], &id))
				require.Equal(t, id, entry.ID)
				require.Equal(t, string(members["payload"]), string(entry.Payload))
			}
		}
	})
}
