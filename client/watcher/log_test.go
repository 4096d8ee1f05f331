package watcher_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/schema"
)

func newAPI(t *testing.T) (*watcher.API, *watchertest.Server) {
	fake := watchertest.NewServer()
	t.Cleanup(fake.Close)
	return &watcher.API{Key: watchertest.Key, BaseURL: fake.URL + "/"}, fake
}

func TestOnlyAShortPageIsTheLast(t *testing.T) {
	api, fake := newAPI(t)
	log := watchertest.History(time.Now(), 0, 3)
	log[1].ID, log[1].Payload = "a&limit=1 #é", []byte("null")
	fake.Append(log...)

	first, err := api.Page(t.Context(), "", 2)
	require.NoError(t, err)
	assert.False(t, first.Last, "a defective entry counts toward the length")
	second, err := api.Page(t.Context(), first.End(), 2)
	require.NoError(t, err)
	assert.True(t, second.Last)
	assert.Equal(t, log[2].Payload, second.Entries[0].Payload)
	assert.Equal(t, []url.Values{{"limit": {"2"}}, {"limit": {"2"}, "after": {"a&limit=1 #é"}}}, fake.Requests())
}

func TestA404IsAnUnknownPositionOnlyWhereOneWasGiven(t *testing.T) {
	api, fake := newAPI(t)
	_, err := api.Page(t.Context(), "evt_gone", 1)
	require.ErrorIs(t, err, schema.ErrUnknownPosition)

	fake.Inject(func(int) watchertest.Fault { return watchertest.Answer(http.StatusNotFound, "") })
	_, err = api.Page(t.Context(), "", 1)
	require.ErrorContains(t, err, "check the base URL")
	assert.NotErrorIs(t, err, schema.ErrUnknownPosition)
}

func TestAnEntryOver64MiBIsSingledOut(t *testing.T) {
	api, fake := newAPI(t)
	fake.Append(watchertest.Entry{ID: "evt_big", Raw: []byte(`{"payload":{"id":"evt_big","data":"` + strings.Repeat("x", 64<<20) + `"},"id":"evt_big"}`)})

	_, err := api.Page(t.Context(), "", 2)
	require.ErrorIs(t, err, schema.ErrPageTooLarge)
	page, err := api.Page(t.Context(), "", 1)
	require.NoError(t, err)
	assert.Equal(t, "evt_big", page.End())
	assert.Contains(t, page.Entries[0].Defect, "over 64 MiB")
	assert.LessOrEqual(t, page.Size, 64<<10)
}

func TestTheFingerprintChangesWithTheKeyOrTheURL(t *testing.T) {
	of := func(baseURL, key string) string {
		return (&watcher.API{BaseURL: baseURL, Key: key}).Traits().Fingerprint
	}
	assert.Equal(t, of("", "key"), of("https://api.oex.sh/", "key"))
	assert.NotEqual(t, of("", "key"), of("", "other"))
	assert.NotEqual(t, of("", "key"), of("http://localhost", "key"))
}
