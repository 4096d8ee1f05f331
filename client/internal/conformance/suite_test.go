package conformance

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client"
	"github.com/catchup/catchup/client/generic"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/query"
)

const secret = "whsec_c2VjcmV0IG9mIHRoZSB0ZXN0cyBoZXJl"

var quiet = slog.New(slog.DiscardHandler)

type signingWebhook interface {
	reconcile.Webhook
	Sign(header http.Header, event schema.Event, secret string, now time.Time) error
}

// An account is a provider's fake, a database, and a Reconciler between them.
type account struct {
	*fake
	reconcile.Reconciler
	t   *testing.T
	url string
}

func newAccount(t *testing.T, p provider) *account {
	a := &account{t: t, fake: &fake{provider: p}}
	server := httptest.NewServer(a.fake)
	t.Cleanup(server.Close)
	a.url, a.Reconciler = server.URL, reconcile.Reconciler{Source: "source", Store: newStore(t), Logger: quiet}
	a.useKey("sk_test_first")
	return a
}

func newStore(t *testing.T) *store.Store {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "catchup.db"), store.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func forEachProvider(t *testing.T, test func(*testing.T, *account)) {
	for _, p := range providers {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, newAccount(t, p))
		})
	}
}

func (a *account) useKey(key string) {
	a.change(func() { a.key = key })
	a.Log = a.connect(a.url, key, &client.Client{MaxRetries: -1, Logger: quiet})
}

func (a *account) hold(log []item) { a.change(func() { a.log, a.requests = log, 0 }) }

func (a *account) try(options reconcile.SyncOptions) (reconcile.SyncResult, error) {
	return a.Sync(a.t.Context(), options)
}

func (a *account) sync(log []item) reconcile.SyncResult {
	a.t.Helper()
	a.hold(log)
	result, err := a.try(reconcile.SyncOptions{})
	require.NoError(a.t, err)
	return result
}

func (a *account) lastCaughtUp(at time.Time) {
	cursor, err := a.Store.Source(a.Source).Cursor(a.t.Context())
	require.NoError(a.t, err)
	cursor.CaughtUpAt = at
	_, err = a.Store.Source(a.Source).Commit(a.t.Context(), []ingest.Step{{From: cursor.ID, To: cursor}}, func() []ingest.Step { return nil })
	require.NoError(a.t, err)
}

// recordsIn returns the events in the order of their arrival.
func recordsIn(t *testing.T, db *store.Store) (records []query.Record) {
	marks, err := db.Query().Marks(t.Context())
	require.NoError(t, err)
	require.NoError(t, db.Query().Arrivals(t.Context(), query.Query{}, query.Marks{}, marks, func(r query.Record) error { records = append(records, r); return nil }))
	return records
}

func (a *account) stored() (ids []string) {
	for _, r := range recordsIn(a.t, a.Store) {
		ids = append(ids, r.ID)
	}
	return ids
}

func post(db *store.Store, webhook reconcile.Webhook, header http.Header, body string) int {
	receiver := reconcile.Receiver{Source: "source", Webhook: webhook, Secrets: func() []string { return []string{secret, "user:" + secret} }, Store: db, Logger: quiet}
	request, answer := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.Header = header
	receiver.ServeHTTP(answer, request)
	return answer.Code
}

func (a *account) deliver(it item, signedAt time.Time) int {
	header := http.Header{}
	require.NoError(a.t, a.webhook.Sign(header, schema.Event{ID: it.id, Payload: []byte(a.body(it))}, secretFor(a.webhook), signedAt))
	return post(a.Store, a.webhook, header, a.body(it))
}

func secretFor(webhook signingWebhook) string {
	if webhook.Sign(http.Header{}, schema.Event{}, secret, time.Now()) != nil {
		return "user:" + secret // for Basic auth
	}
	return secret
}

// rereads reports whether a reading may begin with entries that the one before it had.
func (a *account) rereads() bool {
	return a.Log.Traits().Positions == schema.Times || strings.Contains(a.name, "last page lacks")
}

func TestALogOfAnyLengthIsStoredOldestFirst(t *testing.T) {
	forEachProvider(t, func(t *testing.T, first *account) {
		for _, c := range []struct{ events, limit int }{{0, 0}, {1, 1}, {7, 1}, {100, 0}, {101, 0}, {450, 0}, {450, 30}} {
			a := newAccount(t, first.provider)
			a.Limit = c.limit
			assert.True(t, a.sync(items(0, c.events)).CaughtUp)
			require.Equal(t, idsOf(items(0, c.events)), a.stored(), c)
			if idle := a.sync(items(0, c.events)); a.rereads() {
				assert.Zero(t, idle.Stored, c)
				assert.LessOrEqual(t, idle.Fetched, 100, c)
			} else {
				assert.Equal(t, ingest.Counts{Pages: 1, Fetched: 0}, idle.Counts, c)
			}
			assert.Equal(t, 3, a.sync(items(0, c.events+3)).Stored, c)
		}
	})
}

func TestARunThatFailsAtAnyRequestLeavesNoHoleAndTheNextResumes(t *testing.T) {
	forEachProvider(t, func(t *testing.T, first *account) {
		log := items(0, 450)
		for failAt, failed := 1, true; failed; failAt++ {
			a := newAccount(t, first.provider)
			a.hold(log)
			a.change(func() {
				a.instead = func(w http.ResponseWriter, request int) bool {
					if request == failAt {
						w.WriteHeader(http.StatusBadGateway)
					}
					return request == failAt
				}
			})
			cut, err := a.try(reconcile.SyncOptions{})
			failed = err != nil
			require.Equal(t, idsOf(log[:cut.Stored]), a.stored())
			a.change(func() { a.instead = nil })
			resumed := a.sync(log)
			require.Equal(t, len(log)-cut.Stored, resumed.Stored)
			if a.Log.Traits().Lag == 0 && !a.rereads() {
				require.Zero(t, resumed.Duplicates)
			}
			require.LessOrEqual(t, resumed.Duplicates, 100, "a lag costs one page")
		}
	})
}

func TestAnEventIsTheSameByLogAndByWebhook(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		log := items(0, 2)
		if signsTime := a.name != "gocardless" && a.name != "chargebee"; signsTime {
			assert.Equal(t, http.StatusUnauthorized, a.deliver(log[0], time.Now().Add(-6*time.Minute)))
		}
		assert.Equal(t, http.StatusOK, a.deliver(log[0], time.Now().Add(-4*time.Minute)))
		assert.Equal(t, 1, a.sync(log).Stored)
		assert.Equal(t, idsOf(log), a.stored())
		for i, r := range recordsIn(t, a.Store) {
			r.Payload = nil
			assert.Equal(t, schema.Event{ID: log[i].id, Type: "user.created", Subject: "who", CreatedAt: epoch}, r.Event)
		}

		log[1].kind, log[1].created = log[0].kind, epoch.Add(time.Hour)
		a.hold(log)
		audit, err := a.Verify(t.Context(), reconcile.VerifyOptions{})
		require.NoError(t, err)
		assert.Equal(t, []string{log[1].id}, audit.DifferentIDs)
	})
}

func TestLookbackAndVerifyFindWhatBecameVisibleLate(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		log := items(0, 2000)
		a.sync(slices.Concat(log[:1], log[2:900], log[901:1990], log[1991:]))
		a.Lookback = 10 * time.Minute
		assert.Equal(t, 1, a.sync(log).Stored)

		a.hold(log[1:])
		audit, err := a.Verify(t.Context(), reconcile.VerifyOptions{Repair: true})
		require.NoError(t, err)
		assert.Equal(t, []string{log[1].id, log[900].id}, audit.MissingIDs)
		assert.Equal(t, []int{1999, 2}, []int{audit.Checked, audit.Repaired})
	})
}

func TestACursorThatAgedOutIsAPossibleGap(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		for _, lookback := range []time.Duration{0, time.Minute} {
			a.Store, a.Lookback, a.Limit = newStore(t), lookback, 3
			cursor := a.sync(items(0, 10)).Cursor
			if _, described := a.Log.(*generic.API); described {
				a.lastCaughtUp(epoch) // such a log is spared the check while nothing can have aged out
			}
			result := a.sync(items(30, 200))
			assert.Equal(t, 170, result.Stored)
			want := &ingest.Gap{LostCursor: cursor, From: epoch.Add(3 * time.Minute), To: epoch.Add(10 * time.Minute)}
			if strings.Contains(a.name, "last page lacks") {
				want.From = epoch.Add(2 * time.Minute) // its cursor stays a page behind
			}
			assert.Equal(t, want, result.Gap)
		}
	})
}

func TestANewKeyGoesOnWithTheSameLogAndNeverMixesInAnother(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		a.sync(items(100, 110))
		a.useKey("sk_test_rotated")
		assert.Equal(t, 5, a.sync(items(100, 115)).Stored)

		a.useKey("sk_test_someone_elses")
		for _, theirs := range [][]item{slices.Concat(items(0, 10), items(200, 210)), items(200, 210), items(0, 10), nil} {
			a.hold(theirs)
			for _, options := range []reconcile.SyncOptions{{}, {FromStart: true}} {
				_, err := a.try(options)
				require.ErrorIs(t, err, reconcile.ErrOtherLog)
			}
			_, err := a.Verify(t.Context(), reconcile.VerifyOptions{Repair: true})
			require.ErrorIs(t, err, reconcile.ErrOtherLog)
		}
		assert.Len(t, a.stored(), 15)
	})
}

func TestARejectedKeyAndAnAnswerThatIsNoPageAreErrors(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		a.change(func() { a.key = "another" })
		_, err := a.try(reconcile.SyncOptions{})
		require.ErrorIs(t, err, schema.ErrKeyRejected)

		answers := []string{`{}`, `<html>`, `{"error":"x"}`, `{"data":null,"has_more":false,"list_metadata":{}}`}
		if a.name != "okta" {
			answers = append(answers, `[]`)
		}
		if a.name != "watcher" {
			answers = append(answers, `{"data":[]}`, `{"data":[],"has_more":null,"list_metadata":null}`)
		}
		for _, answer := range answers {
			a.change(func() {
				a.instead = func(w http.ResponseWriter, _ int) bool { _, err := io.WriteString(w, answer); return err == nil }
			})
			_, err := a.try(reconcile.SyncOptions{})
			require.ErrorContains(t, err, "not a page", answer)
		}
	})
}

func TestAnEntryWithNoIDIsQuarantinedAndBlocksNothing(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		log := items(0, 5)
		log[2].id += strings.Repeat("0", 2000)
		result := a.sync(log)
		assert.Equal(t, []int{4, 1}, []int{result.Stored, result.Quarantined})
	})
}

func TestAPageOrAWebhookMayBeginWithAByteOrderMark(t *testing.T) {
	forEachProvider(t, func(t *testing.T, a *account) {
		const mark = "\uFEFF"
		log, answer, body := items(0, 5), a.answer, a.body
		a.change(func() {
			a.body = func(it item) string { return mark + body(it) }
			a.answer = func(f *fake, query url.Values) (int, string) {
				status, page := answer(f, query)
				return status, mark + page
			}
		})
		assert.Equal(t, http.StatusOK, a.deliver(log[0], time.Now()))
		assert.Equal(t, 4, a.sync(log).Stored)
		if isBatch := a.name == "gocardless"; !isBatch {
			assert.Equal(t, a.body(log[0]), string(recordsIn(t, a.Store)[0].Payload))
		}
		audit, err := a.Verify(t.Context(), reconcile.VerifyOptions{})
		require.NoError(t, err)
		assert.Zero(t, audit.Different)
	})
}
