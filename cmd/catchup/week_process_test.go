//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/cmd/internal/records/recordstest"
)

// A shop is a receiver as people write them: it handles an order unless its table has the ID, and ignores other types.
type shop struct {
	*site
	db     recordstest.Database
	server *httptest.Server
	slack  *inbox

	mu sync.Mutex
	// handled has the ID of each order that it has acted on, in order. A restore takes some back.
	handled     []string
	mood        string
	fromCatchup int
	emitted     []string
	told        int
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var event struct{ ID, Type string }
	body, err := io.ReadAll(r.Body)
	assert.NoError(s.t, errors.Join(err, json.Unmarshal(body, &event)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.URL.Path == "/catchup" {
		s.fromCatchup++
	}
	if s.mood == "down" {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else if s.mood != "drops" && event.Type == "order.paid" {
		if _, err := s.db.Exec("INSERT INTO handled_events VALUES ('" + event.ID + "')"); err == nil {
			s.handled = append(s.handled, event.ID)
		}
	}
}

func (s *shop) be(mood string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mood = mood
}

// emit has the provider send some events, and then list them in its log.
func (s *shop) emit(count int, eventType string, at time.Time) (payloads []string) {
	for range count {
		s.mu.Lock()
		id := fmt.Sprintf("evt_%s_%d", eventType, len(s.emitted))
		s.emitted = append(s.emitted, id)
		s.mu.Unlock()
		payload := fmt.Sprintf(`{"id":%q,"type":%q,"created_at":%q,"data":{}}`, id, eventType, at.UTC().Format(time.RFC3339))
		post(s.server.Listener.Addr().String(), watchertest.Secret, []byte(payload))
		s.fake.Append(watchertest.Entry{ID: id, Raw: fmt.Appendf(nil, `{"id":%q,"payload":%s}`, id, payload)})
		payloads = append(payloads, payload)
	}
	return payloads
}

// timer runs a sync for each exit code, and returns how many requests they made and the messages that they sent, but for those about repairs.
func (s *shop) timer(codes ...int) (requests int, messages string) {
	s.t.Helper()
	for _, code := range codes {
		s.run(code, "sync")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.slack.all()
	requests, messages = s.fromCatchup, strings.Join(slices.DeleteFunc(slices.Clone(all[s.told:]), func(m string) bool { return strings.Contains(m, "which it now has") }), "\n")
	s.fromCatchup, s.told = 0, len(all)
	return requests, messages
}

func (s *shop) expect(requests int, messages string, codes ...int) {
	s.t.Helper()
	gotRequests, gotMessages := s.timer(codes...)
	assert.Equal(s.t, requests, gotRequests)
	assert.Regexp(s.t, "(?s)^"+messages+"$", gotMessages)
}

func TestAWeekOfIncidentsEndsWithEveryEventHandledOnce(t *testing.T) {
	for theirs, ours := range map[string]string{"postgres": "postgres", "mysql": "sqlite"} {
		t.Run(theirs, func(t *testing.T) {
			t.Parallel()
			s := &shop{site: newSite(t), db: recordstest.New(t, theirs), slack: newInbox(t)}
			s.server = httptest.NewServer(s)
			defer s.server.Close()
			if ours == "postgres" {
				s.useSchema()
			}
			s.db.Do("CREATE TABLE handled_events (event_id varchar(64) PRIMARY KEY)")
			s.write("db.url", s.db.Reader)
			s.env = append(s.env, "CATCHUP_FORWARD_TO="+s.server.URL+"/catchup", "CATCHUP_FORWARD_SECRET="+watchertest.Secret, "CATCHUP_NOTIFY_URL="+s.slack.URL,
				"CATCHUP_HAVE_DB_FILE=db.url", "CATCHUP_HAVE_QUERY=SELECT event_id FROM handled_events", "CATCHUP_HAVE_FOR=30d",
				"CATCHUP_HAVE_GRACE=0s", "CATCHUP_FORWARD_RETRY=1s", "CATCHUP_FORWARD_SINCE=all")
			s.playWeek()
			orders := slices.DeleteFunc(s.emitted, func(id string) bool { return !strings.Contains(id, "order") })
			assert.ElementsMatch(t, orders, s.handled)
			assert.Contains(t, s.run(0, "status", "--check"), "complete up to")
			assert.Equal(t, 1, strings.Count(strings.Join(s.slack.all(), ""), "which it now has"), "repairs are told of at most hourly")
		})
	}
}

func (s *shop) playWeek() {
	const order, ended = "order.paid", `[^\n]*has ended, and all is well[^\n]*`
	daysAgo := func(days int) time.Time { return time.Now().AddDate(0, 0, -days) }
	during := func(mood string, count int, at time.Time) []string {
		s.be(mood)
		return s.emit(count, order, at)
	}

	// The first run, after 25 events that were delivered and one that was lost.
	during("well", 50, daysAgo(40))
	during("well", 25, daysAgo(7))
	during("down", 1, daysAgo(7))
	s.be("well")
	s.expect(1, "", 0, 0)

	// A deploy answers 200 and drops events.
	during("drops", 40, daysAgo(6))
	s.expect(80, `[^\n]*lacks 40 events[^\n]*`, 0, 0, 6, 0, 0, 0)
	s.be("well")
	s.run(0, "replay", "--lacking")
	s.expect(40, ended, 0, 0)

	// An outage loses 30 of 36 events, and then the login breaks.
	during("down", 30, daysAgo(5))
	during("well", 6, daysAgo(5))
	s.write("db.url", strings.Replace(s.db.Reader, s.db.Name, "nobody", 1))
	s.expect(0, `[^\n]*could not be checked[^\n]*nobody[^\n]*`, 2, 2)
	s.write("db.url", s.db.Reader)
	s.expect(30, `[^\n]*has ended, and no other stands. Some events are yet to be accepted or confirmed.`, 0, 0)

	// The application prunes the IDs that are over 30 days old.
	s.db.Do("DELETE FROM handled_events WHERE event_id IN ('" + strings.Join(s.emitted[:50], "', '") + "')")
	s.run(0, "audit", "--resend")
	s.expect(0, "", 0)

	// Events come of types that it ignores.
	s.emit(30, "cart.viewed", daysAgo(3))
	s.emit(30, "page.viewed", daysAgo(3))
	s.expect(2, `[^\n]*holds back[^\n]*`, 6, 6, 0)
	s.run(0, "dismiss", "--only", "held")
	s.emit(30, "cart.viewed", daysAgo(2))
	s.expect(0, ended, 0)

	// The provider's own retry gets through while a resend waits.
	payload := during("down", 1, daysAgo(2))[0]
	s.expect(1, "", 7)
	s.be("well")
	post(s.server.Listener.Addr().String(), watchertest.Secret, []byte(payload))
	s.run(0, "replay", "--waiting")
	s.expect(0, "", 0)

	// Its database is restored from a backup, while events keep coming.
	during("well", 100, daysAgo(1))
	s.expect(0, "", 0)
	var live sync.WaitGroup
	live.Go(func() { s.emit(200, order, time.Now().Add(-time.Minute)) })
	s.mu.Lock()
	lost := slices.Clone(s.handled[len(s.handled)-120:])
	s.db.Do("DELETE FROM handled_events WHERE event_id IN ('" + strings.Join(lost, "', '") + "')")
	s.handled = s.handled[:len(s.handled)-120]
	s.mu.Unlock()
	s.run(0, "sync")
	live.Wait()
	s.expect(120, "", 0, 0)
}
