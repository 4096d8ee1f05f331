package web

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/queue"
)

func TestEachNoticeLeadsToItsEventsAndOnToTheirStories(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		w.receive("eu", history(0, 4)...)
		w.sync("eu")
		w.commit("eu", ingest.Step{Gap: &ingest.Gap{LostCursor: "evt_1", From: event(1).CreatedAt, To: event(3).CreatedAt}})
		w.quarantine("eu", "evt_odd", `{"oddity":1}`)
		require.NoError(t, w.db.Source("eu").RecordMissing(t.Context(), []schema.Entry{{Event: event(50)}}))
		w.addDestination("eu", "billing", store.Filter{Since: event(1).CreatedAt})
		w.addDestination("eu", "search", store.Filter{})
		w.attempt("eu", "billing", "evt_1", queue.Outcome{Attempt: queue.Attempt{Status: 422, Detail: "no such customer"}})
		w.attempt("eu", "billing", "evt_2", queue.Outcome{Attempt: queue.Attempt{Status: 410}, RetryAt: time.Now(), Disable: true})
		w.findLacking("eu", "billing", "evt_0")
		w.finishRun("new", ingest.Run{Outcome: ingest.Failed, Cause: "key", Error: "401 Unauthorized"})
		w.receive("quiet", event(10))
		w.sync("quiet", history(11, 16)...)
		w.sync("us", history(20, 22)...)
		require.NoError(t, w.db.Source("us").RecordRefusals(t.Context(), event(21).CreatedAt, "wrong_secret"))

		w.sync("shop", history(30, 34)...)
		w.addRecords("shop", "default")
		w.answer("shop", "default", held, event(30))
		w.answer("shop", "default", queue.Decision{State: queue.Pending, Lacked: true}, event(31))
		w.attempt("shop", "default", "evt_31", queue.Outcome{Attempt: queue.Attempt{Status: 401}, Failures: 1, RetryAt: time.Now()})
		require.NoError(t, w.db.Queue("shop", "default").SetUnchecked(t.Context(), false, "no such table"))

		overview := w.open("/")
		for _, source := range []string{"shop", "us"} {
			overview.html += overview.click("<b>" + source).html
		}
		leads := map[string]struct {
			ids  []string
			says string
		}{
			health.Failing: {says: "failed 401 Unauthorized"}, health.Stale: {says: "failed 401 Unauthorized"},
			health.Refused:     {[]string{"evt_21"}, "no webhook ever brought it"},
			health.Silent:      {[]string{"evt_15", "evt_14", "evt_13", "evt_12", "evt_11"}, "no webhook ever brought it"},
			health.PossibleGap: {[]string{"evt_1", "evt_0"}, "by webhook"},
			health.Refusing:    {[]string{"evt_31"}, "refused with 401"},
			health.Held:        {[]string{"evt_30"}, "catchup replay --destination default --source shop evt_30"},
			health.Unchecked:   {[]string{"evt_33", "evt_32"}, "until the application is asked"},
			health.Quarantined: {[]string{"evt_odd"}, `it has no payload. { "oddity": 1 }`},
			health.Backlog:     {[]string{"evt_3", "evt_2"}, "To billing pending"},
			health.Dead:        {[]string{"evt_1"}, "refused with 422: no such customer catchup replay --destination billing --source eu evt_1"},
			health.Lacking:     {[]string{"evt_0"}, "billing did not have it"},
		}
		for _, kind := range health.Kinds {
			if kind == health.Missing { // its events aren't stored, so there is nothing to lead to
				assert.Contains(t, overview.notice(kind).text(), "catchup verify --repair --source eu")
				continue
			}
			require.Contains(t, leads, kind)
			lead, reached := leads[kind], overview.notice(kind).click("See ")
			if lead.ids != nil {
				assert.Equal(t, lead.ids, reached.ids(), kind)
				reached = reached.click(lead.ids[0])
			}
			assert.Contains(t, reached.text(), lead.says, kind)
		}
	})
}

func TestAnApplicationWithRecordsLeadsAndEachFigureOpensItsEvents(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		old := event(-3 * 24 * 60)
		w.sync("eu", append(history(0, 40), old)...)
		w.addRecords("eu", "default")
		assert.Contains(t, w.open("/").text(), "the application has not been asked yet")
		want := map[string][]schema.Event{
			"Already had": slices.Concat(history(0, 10), history(20, 30)), "Repaired": history(10, 18), "Still lacking": history(18, 20), "Held": history(30, 33),
		}
		for label, decision := range map[string]queue.Decision{"Already had": had, "Repaired": repaired, "Still lacking": dropped, "Held": held} {
			w.answer("eu", "default", decision, want[label]...)
		}
		w.answer("eu", "default", had, old)

		page := w.open("/")
		assert.Contains(t, page.text(), "the application is complete up to "+clock(event(18).CreatedAt))
		assert.Contains(t, page.text(), "Already had 20 Repaired 8 Still lacking 2 Held 3")
		for label, events := range want {
			assert.Equal(t, idsOf(events...), page.figure(label).ids(), label)
		}
		assert.Equal(t, idsOf(history(33, 40)...), page.click("7 events").ids())
		assert.Equal(t, []string{between(10, 19) + "the application lacked 10 events; its records have yet to show 2."}, page.outages())
		assert.Equal(t, idsOf(history(10, 20)...), page.click("10 events").ids())
		assert.Contains(t, page.click("7 days").text(), "Already had 21 ")
		assert.NotContains(t, page.text(), "Webhooks to catchup")
	})
}

func TestWithoutWebhooksNothingIsCalledMissedOrRecovered(t *testing.T) {
	w := newWorld(t)
	w.sync("eu", history(0, 30)...)
	w.receive("us", event(40))
	page := w.open("/?source=eu")
	assert.Empty(t, page.outages())
	for _, v := range []view{page, page.figure("Read from the log"), page.click("evt_29")} {
		assert.NotRegexp(t, `(?i)missed|recovered|no webhook`, v.text())
	}
}

func TestAnEventDatedNextYearIsNotOfTheLastDay(t *testing.T) {
	w := newWorld(t)
	w.receive("eu", event(0), event(366*24*60))
	page := w.open("/")
	assert.Contains(t, page.text(), "Came by webhook 1 ")
	assert.Equal(t, []string{"evt_0"}, page.figure("Came by webhook").ids())
}

func TestTheChartStacksItsSeriesAndHidesNoEvent(t *testing.T) {
	s, live, recovered := spanNamed("day"), make([]int, 24), make([]int, 24)
	live[0], recovered[0], live[1], recovered[1] = 5000, 1, 9999, 1
	c := newChart(s, s.edges(time.Date(2026, 8, 28, 10, 30, 0, 0, time.UTC)), series{Class: "a", counts: live}, series{Class: "b", counts: recovered})
	assert.Equal(t, []string{"11:00", "17:00", "23:00", "05:00"}, c.Ticks)
	assert.Equal(t, []block{{"a", 50, 50}, {"b", 48, 2}}, c.Bars[0].Blocks)
	assert.Equal(t, block{"b", 0, 2}, c.Bars[1].Blocks[1])
	assert.Empty(t, c.Bars[2].Blocks)
}

func TestManySourcesAreRowsThatLeadToTheirCards(t *testing.T) {
	w := newWorld(t)
	for n, source := range []string{"a", "b", "c", "d"} {
		w.sync(source, event(n))
	}
	w.quarantine("d", "", "[]")
	page := w.open("/")
	assert.Regexp(t, `1 of 4 sources needs attention quarantined d: .* d quarantined .* a healthy `, page.text())
	one := page.click("<b>b").click("7 days")
	assert.Equal(t, []string{"evt_1"}, one.ids())
	assert.Equal(t, http.StatusNotFound, get(w.page, "/?source=e").Code)
}

func TestTroubleComesFirstAndByName(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		for n, source := range []string{"apac", "eu", "us"} {
			w.sync(source, event(n))
		}
		assert.Contains(t, w.open("/").text(), "All is well")

		w.quarantine("us", "", "[]")
		page := w.open("/")
		assert.Regexp(t, `Search us needs attention quarantined us: 1 entry .* us needs attention 1 event .* apac healthy .* eu healthy `, page.text())
		for _, list := range []view{page, page.click("All events")} {
			assert.Regexp(t, `Time Source Event .* us evt_2 .* eu evt_1 .* apac evt_0 `, list.text())
		}
	})
}

func TestEachDestinationAndTheLatestAuditAreShown(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		w.receive("eu", history(0, 3)...)
		assert.Contains(t, w.open("/").text(), "Latest audit None has been run.")

		w.addDestination("eu", "billing", store.Filter{})
		w.addDestination("eu", "search", store.Filter{Since: event(2).CreatedAt})
		w.attempt("eu", "billing", "evt_0", queue.Outcome{Expired: true})
		w.attempt("eu", "billing", "evt_1", queue.Outcome{Outage: true, RetryAt: time.Now().Add(time.Minute)})
		w.attempt("eu", "search", "evt_2", queue.Outcome{Attempt: queue.Attempt{Accepted: true}})
		w.findLacking("eu", "search", "evt_2")
		page := w.open("/")
		assert.Regexp(t, `billing to https://billing.example Unreachable since \d{4}-\S+ \S+ 1 not yet tried, 1 to retry; [a-z0-9 ]+ 2 0 0 1 search needs attention .* Nothing is waiting to be sent 0 0 0 0`, page.text())
		assert.Contains(t, page.text(), "search lacked 1 of 10 events, and 1 is still to be accepted.")
		assert.Equal(t, []string{"evt_2"}, page.click("See the 1 event").ids())
		assert.NotContains(t, page.text(), "2 destinations")
		assert.Regexp(t, `evt_2 .* accepted search lacking search .* evt_1 .* waiting billing .* evt_0 .* expired billing`, page.text())
		assert.Equal(t, []string{"evt_2", "evt_1"}, page.click("2</a>").ids())
	})
}
