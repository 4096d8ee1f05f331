package web

import (
	"context"
	"crypto/rand"
	"fmt"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/queue"
)

// A world is a database, and the page that shows it.
type world struct {
	t    *testing.T
	db   *store.Store
	page http.Handler
}

func newWorld(t *testing.T) *world { return worldAt(t, filepath.Join(t.TempDir(), "catchup.db")) }

func worldAt(t *testing.T, location string) *world {
	db, err := store.Open(t.Context(), location, store.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &world{t, db, New(db, health.Survey{MaxAge: time.Hour, MaxBacklogAge: time.Hour}, Flags{}, slog.New(slog.DiscardHandler))}
}

func onEachEngine(t *testing.T, test func(*testing.T, *world)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newWorld(t)) })
	t.Run("postgres", func(t *testing.T) {
		server, home := os.Getenv("CATCHUP_TEST_POSTGRES"), "test_"+strings.ToLower(rand.Text())
		if server == "" {
			t.Skip("set CATCHUP_TEST_POSTGRES to the URL of a database")
		}
		t.Cleanup(func() {
			ctx := context.Background()
			conn, err := pgx.Connect(ctx, server)
			require.NoError(t, err)
			defer conn.Close(ctx)
			_, err = conn.Exec(ctx, "DROP SCHEMA IF EXISTS "+home+" CASCADE")
			require.NoError(t, err)
		})
		location, err := url.Parse(server)
		require.NoError(t, err)
		query := location.Query()
		query.Set("search_path", home)
		location.RawQuery = query.Encode()
		test(t, worldAt(t, location.String()))
	})
}

// epoch is a whole hour, some way into the last day.
var epoch = time.Now().UTC().Truncate(time.Hour).Add(-12 * time.Hour)

// event is the nth of a history with one event a minute.
func event(n int) schema.Event {
	id := fmt.Sprint("evt_", n)
	return schema.Event{ID: id, Type: "a.b", Subject: "usr_1", CreatedAt: epoch.Add(time.Duration(n) * time.Minute), Payload: fmt.Appendf(nil, `{"id":%q}`, id)}
}

// history returns the events from first up to but not including last.
func history(first, last int) (events []schema.Event) {
	for n := first; n < last; n++ {
		events = append(events, event(n))
	}
	return events
}

func entriesOf(events []schema.Event) (entries []schema.Entry) {
	for _, e := range events {
		entries = append(entries, schema.Entry{Event: e})
	}
	return entries
}

func (w *world) receive(source string, events ...schema.Event) {
	if len(events) > 0 {
		_, err := w.db.Source(source).Receive(w.t.Context(), entriesOf(events))
		require.NoError(w.t, err)
	}
}

// sync has a successful run find events in the log.
func (w *world) sync(source string, events ...schema.Event) {
	w.commit(source, ingest.Step{Page: schema.Page{Entries: entriesOf(events)}})
	w.finishRun(source, ingest.Run{Outcome: ingest.CaughtUp})
}

func (w *world) commit(source string, step ingest.Step) {
	cursor, err := w.db.Source(source).Cursor(w.t.Context())
	require.NoError(w.t, err)
	step.From, step.To.ID = cursor.ID, cursor.ID+"+"
	_, err = w.db.Source(source).Commit(w.t.Context(), []ingest.Step{step}, func() []ingest.Step { return nil })
	require.NoError(w.t, err)
}

func (w *world) finishRun(source string, end ingest.Run) {
	run, err := w.db.Source(source).StartRun(w.t.Context())
	require.NoError(w.t, err)
	run.Outcome, run.Error, run.Cause = end.Outcome, end.Error, end.Cause
	require.NoError(w.t, w.db.Source(source).FinishRun(w.t.Context(), run))
}

func (w *world) quarantine(source, id, raw string) {
	w.commit(source, ingest.Step{Page: schema.Page{Entries: []schema.Entry{{Event: schema.Event{ID: id}, Defect: "it has no payload", Raw: []byte(raw)}}}})
}

func (w *world) addDestination(source, name string, filter store.Filter) {
	require.NoError(w.t, w.db.Queue(source, name).Configure(w.t.Context(), queue.Settings{Target: "https://" + name + ".example", Filter: filter}))
}

func (w *world) addRecords(source, name string) {
	settings := queue.Settings{Target: "https://app.example", Records: queue.Records{Name: name, For: 30 * day}, RecordsSince: time.Now()}
	require.NoError(w.t, w.db.Queue(source, name).Configure(w.t.Context(), settings))
}

// answer saves what a round made of the records' answer about some events.
func (w *world) answer(source, destination string, decision queue.Decision, events ...schema.Event) {
	ctx, q := w.t.Context(), w.db.Queue(source, destination)
	var seqs []int64
	for _, e := range events {
		seqs = append(seqs, w.seq(source, e.ID))
	}
	require.NoError(w.t, q.Route(ctx))
	facts, err := q.Facts(ctx, seqs)
	require.NoError(w.t, err)
	var decisions []queue.Decision
	for i := range facts {
		decision.From = &facts[i]
		decisions = append(decisions, decision)
	}
	require.NoError(w.t, q.Save(ctx, decisions, time.Now()))
	require.NoError(w.t, q.EndRound(ctx, time.Now(), time.Now()))
}

var (
	had, repaired = queue.Decision{State: queue.Confirmed}, queue.Decision{State: queue.Confirmed, Lacked: true}
	dropped, held = queue.Decision{State: queue.Lacking, Lacked: true}, queue.Decision{State: queue.Held, Reason: queue.UnknownType, Lacked: true}
)

func (w *world) seq(source, id string) int64 {
	stories, err := w.db.Query().Stories(w.t.Context(), source, id)
	require.NoError(w.t, err)
	return stories[0].Seq
}

// attempt records the outcome of a pending delivery's first attempt, as a dispatcher would.
func (w *world) attempt(source, destination, id string, o queue.Outcome) {
	w.t.Helper()
	ctx, q := w.t.Context(), w.db.Queue(source, destination)
	require.NoError(w.t, q.Route(ctx))
	require.NoError(w.t, q.Read(ctx, queue.Pending, queue.Share{}, queue.Place{}, func(d *queue.Delivery) bool {
		if d.ID == id {
			o.Seq, o.Version, o.Number, o.EndedAt = d.Seq, d.Version, 1, time.Now()
		}
		return d.ID != id
	}))
	require.NotZero(w.t, o.Seq, "%s is not pending at %s", id, destination)
	require.NoError(w.t, q.Record(ctx, []queue.Outcome{o}))
}

func (w *world) findLacking(source, destination, id string) {
	summary := audit.Summary{At: time.Now(), Since: epoch, Until: epoch.Add(time.Hour), Expected: 10, Lacking: 1}
	require.NoError(w.t, w.db.Audits(source, destination).AddLacking(w.t.Context(), summary.At, []int64{w.seq(source, id)}, nil))
	require.NoError(w.t, w.db.Audits(source, destination).Record(w.t.Context(), summary, &store.Filter{}, []int64{w.seq(source, id)}))
}

func get(handler http.Handler, target string, header ...string) *httptest.ResponseRecorder {
	request, answer := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	if len(header) > 0 {
		request.Header.Set("Authorization", header[0])
	}
	handler.ServeHTTP(answer, request)
	return answer
}

// A view is a page as it was served, or a part of one.
type view struct {
	*world
	address *url.URL
	html    string
}

func (w *world) open(target string) view {
	w.t.Helper()
	answer := get(w.page, target)
	require.Equal(w.t, http.StatusOK, answer.Code, target)
	address, err := url.Parse(target)
	require.NoError(w.t, err)
	return view{w, address, answer.Body.String()}
}

var (
	inlineTag, anyTag = regexp.MustCompile(`</?(a|b|q|time)\b[^>]*>`), regexp.MustCompile(`(?s)<svg.*?</svg>|<[^>]*>`)
	idLink            = regexp.MustCompile(`<a class="id" href="[^"]*">([^<]*)</a>`)
	outageItem        = regexp.MustCompile(`(?s)<li class="sentence">.*?</li>`)
)

// text is what a person reads without hovering.
func (v view) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(anyTag.ReplaceAllString(inlineTag.ReplaceAllString(v.html, ""), " "))), " ")
}

func (v view) ids() (ids []string) {
	for _, match := range idLink.FindAllStringSubmatch(v.html, -1) {
		ids = append(ids, match[1])
	}
	return ids
}

func (v view) notice(kind string) view {
	v.t.Helper()
	v.html = regexp.MustCompile(`(?s)<section[^>]* data-kind="` + kind + `">.*?</section>`).FindString(v.html)
	require.NotEmpty(v.t, v.html, "no notice of the kind %s", kind)
	return v
}

// figure follows the link of the figure that has a label.
func (v view) figure(label string) view {
	v.t.Helper()
	_, rest, found := strings.Cut(v.html, "</i>"+label)
	require.True(v.t, found, label)
	v.html, _, _ = strings.Cut(rest, "</dd>")
	return v.click("")
}

func (v view) outages() (told []string) {
	for _, item := range outageItem.FindAllString(v.html, -1) {
		told = append(told, view{html: item}.text())
	}
	return told
}

// idsOf returns them as a list has them, the newest first.
func idsOf(events ...schema.Event) (ids []string) {
	for _, e := range slices.Backward(events) {
		ids = append(ids, e.ID)
	}
	return ids
}

// click follows the first link whose text begins so.
func (v view) click(text string) view {
	v.t.Helper()
	match := regexp.MustCompile(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(text)).FindStringSubmatch(v.html)
	require.NotNil(v.t, match, "no link %q in: %s", text, v.text())
	to, err := v.address.Parse(html.UnescapeString(match[1]))
	require.NoError(v.t, err)
	next := v.open(to.RequestURI())
	if to.Fragment != "" {
		_, rest, found := strings.Cut(next.html, ` id="`+to.Fragment+`">`)
		require.True(v.t, found, to.Fragment)
		next.html = rest
	}
	return next
}
