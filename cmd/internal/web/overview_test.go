package web

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func TestEachNoticeLeadsToItsEventsAndOnToTheirStories(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		w.receive("eu", history(0, 4)...)
		w.sync("eu")
		w.commit("eu", ingest.Step{Gap: &ingest.Gap{LostCursor: "evt_1", From: event(1).CreatedAt, To: event(2).CreatedAt}})
		w.quarantine("eu", "evt_odd", `{"oddity":1}`)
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

		overview := w.open("/")
		leads := map[string]struct {
			ids  []string
			says string
		}{
			health.Failing: {says: "failed 401 Unauthorized"}, health.Stale: {says: "failed 401 Unauthorized"},
			health.Refused:     {[]string{"evt_21"}, "no webhook ever brought it"},
			health.Silent:      {[]string{"evt_15", "evt_14", "evt_13", "evt_12", "evt_11"}, "no webhook ever brought it"},
			health.PossibleGap: {[]string{"evt_1", "evt_0"}, "by webhook"},
			health.Quarantined: {[]string{"evt_odd"}, `it has no payload. { "oddity": 1 }`},
			health.Backlog:     {[]string{"evt_3", "evt_2"}, "To billing pending"},
			health.Dead:        {[]string{"evt_1"}, "refused with 422: no such customer catchup replay --destination billing --source eu evt_1"},
			health.Lacking:     {[]string{"evt_0"}, "found that billing lacks it"},
		}
		for _, kind := range health.Kinds {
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

func TestAnOutageIsToldInWordsAndStaysWhenTheProvidersRetriesArrive(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		w.sync("eu", event(-3*24*60))
		w.receive("eu", event(-60), event(49), event(74), event(120))
		w.sync("eu", history(50, 74)...)
		told := fmt.Sprintf("from %s to %s, 24 events had to be recovered from the log.",
			event(50).CreatedAt.Format("2006-01-02 15:04:05"), event(73).CreatedAt.Format("2006-01-02 15:04:05"))
		before := w.open("/")

		w.receive("eu", history(50, 74)...)
		after := w.open("/")
		for _, page := range []view{before, after} {
			assert.Contains(t, page.text(), told)
			assert.Contains(t, page.text(), "Events, last 24 hours 28 29 in all time Recovered, last 24 hours 24 25 in all time")
			assert.Len(t, regexp.MustCompile(`<rect class="recovered"`).FindAllString(page.html, -1), 2)
			assert.Len(t, page.click("24 events").ids(), 24)
		}
		assert.NotContains(t, before.text(), "Webhooks came later")
		assert.Contains(t, after.text(), told+" Webhooks came later for 24 of them.")
		assert.Contains(t, after.click("7 days").text(), "Recovered, last 7 days 25 ")
	})
}

func TestTheLastOutageIsToldEvenIfItWasBeforeTheSpan(t *testing.T) {
	w, old := newWorld(t), event(-3*24*60)
	w.sync("eu", old)
	w.receive("eu", event(0))
	assert.Contains(t, w.open("/").text(), "earlier, at "+clock(old.CreatedAt)+", 1 event had to be recovered")
}

func TestALogThatIsOftenALittleQuickerHidesNoOutage(t *testing.T) {
	var hours []query.Hour
	for n, fromLog := range []int{2, 1, 3, 2, 40, 1000, 300, 2, 1, 2, 2} {
		hours = append(hours, query.Hour{Start: epoch.Add(time.Duration(n) * time.Hour), Live: 1000, FromLog: fromLog})
	}
	assert.Equal(t, []outage{{start: hours[4].Start, end: hours[7].Start, Recovered: 1340, BroughtLater: 1340}}, findOutages(hours))
}

func TestTheChartStacksRecoveredEventsOnLiveOnesAndHidesNone(t *testing.T) {
	now := time.Date(2026, 8, 28, 10, 30, 0, 0, time.UTC)
	hour := func(n int) time.Time { return now.Truncate(time.Hour).Add(time.Duration(n) * time.Hour) }
	c := newChart(spanNamed("day"), now, []query.Hour{
		{Start: hour(-24), Live: 7}, {Start: hour(-23), Live: 5001, FromLog: 1}, {Start: hour(-1), Missed: 10000, FromLog: 10000}, {Start: hour(3), Live: 2500},
	})
	assert.Equal(t, []string{"11:00", "17:00", "23:00", "05:00"}, c.Ticks)
	assert.Equal(t, []float64{50, 48, 2}, []float64{c.Bars[0].LiveY, c.Bars[0].RecoveredY, c.Bars[0].RecoveredHeight})
	assert.Equal(t, []float64{0, 100, 25}, []float64{c.Bars[22].LiveHeight, c.Bars[22].RecoveredHeight, c.Bars[23].LiveHeight})
}

func TestTroubleComesFirstAndByName(t *testing.T) {
	onEachEngine(t, func(t *testing.T, w *world) {
		for n, source := range []string{"apac", "eu", "us"} {
			w.sync(source, event(n))
		}
		assert.Contains(t, w.open("/").text(), "All is well")

		w.quarantine("us", "", "[]")
		page := w.open("/")
		assert.Regexp(t, `Search us needs attention quarantined us: 1 entry .* us needs attention Events.* apac healthy .* eu healthy `, page.text())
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
		assert.Regexp(t, `billing to https://billing.example Unreachable since \d{4}-\S+ \S+ 1 not yet tried, 1 to retry; [a-z0-9 ]+ 2 0 1 search needs attention .* Nothing is waiting 0 0 0`, page.text())
		assert.Contains(t, page.text(), fmt.Sprintf("search lacked 1 of 10 events from %s up to %s. It still lacks 1 event.", clock(epoch), clock(epoch.Add(time.Hour))))
		assert.Regexp(t, `evt_2 .* accepted search lacking search .* evt_1 .* waiting billing .* evt_0 .* expired billing`, page.text())
		assert.Equal(t, []string{"evt_2", "evt_1"}, page.click("2</a>").ids())
	})
}
