package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func judged(source string, notices ...health.Notice) []health.Health {
	return []health.Health{{Status: query.Status{Source: source}, Notices: notices}}
}

func TestANoticeThatFlapsMakesNoStormAndIsNotCalledEndedMeanwhile(t *testing.T) {
	var m memory
	now := time.Now()
	for range 100 {
		m.update(judged("eu", health.Notice{Kind: health.Backlog}), now)
		m.update(judged("eu"), now.Add(time.Minute))
		now = now.Add(2 * time.Minute)
	}
	require.Len(t, m.Unsent, 3)
	assert.Contains(t, m.Unsent[2], "needs attention")

	m.update(judged("eu"), now.Add(quietTime))
	assert.Equal(t, []string{`catchup: eu: the notice "backlog" has ended, and all is well with this source.`}, m.Unsent[3:])
	assert.Empty(t, m.Topics)
}

func TestAllIsNotCalledWellWhileEventsAreOnTheirWay(t *testing.T) {
	for _, d := range []query.Destination{{Backlog: queue.Backlog{Waiting: 1}}, {Standing: queue.Standing{Unasked: 1}}, {Standing: queue.Standing{Unconfirmed: 1}}} {
		var m memory
		m.update(judged("eu", health.Notice{Kind: health.Dead}), time.Now())
		all := judged("eu")
		all[0].Destinations = []query.Destination{d}
		m.update(all, time.Now())
		assert.Equal(t, []string{`catchup: eu: the notice "dead" has ended, and no other stands. Some events are yet to be accepted or confirmed.`}, m.Unsent[1:])
	}
}

func TestARunOfOneSourceEndsNoNoticeOfAnother(t *testing.T) {
	var m memory
	m.update(judged("eu", health.Notice{Kind: health.Dead}, health.Notice{Kind: health.Stale, Early: true}), time.Now())
	m.update(judged("us"), time.Now())
	assert.Len(t, m.Unsent, 1)
}

func TestManyNoticesAtOnceGoAsOneMessage(t *testing.T) {
	var m memory
	for n := range 200 {
		m.update(judged(fmt.Sprint("shop", n), health.Notice{Kind: health.Failing}), time.Now())
	}
	text, count := nextMessage(m.Unsent)
	assert.Equal(t, 200, count)
	assert.Equal(t, maxCombined, strings.Count(text, "needs attention"))
	assert.Contains(t, text, "180 more")
}

func TestAProvidersTextBecomesNoMentionAndNoLink(t *testing.T) {
	const text = "<!channel> @here [pay](https://pay.example) pay.example `#ops`\n~town"
	message := began("eu", health.Notice{Text: text, Advice: "Run", Command: "catchup sync"}, false)
	assert.Equal(t, "catchup: eu needs attention: &lt;!channel&gt; ＠here (pay)(https: pay․example) pay․example '＃ops' ～town. Run `catchup sync`", message)
}

func TestRepairsAreToldOfAtMostHourlyAndNoneIsLeftOut(t *testing.T) {
	var m memory
	all, now := judged("eu"), time.Now()
	for minutes, repaired := range []int{0, 3, 5, 9, 9} {
		all[0].Destinations = []query.Destination{{Destination: queue.Destination{Name: "default", Repaired: repaired}}}
		m.update(all, now.Add(time.Duration(minutes)*25*time.Minute))
	}
	require.Len(t, m.Unsent, 2)
	assert.Contains(t, m.Unsent[0], "the application lacked 3 events, which it now has")
	assert.Contains(t, m.Unsent[1], "lacked 6 events")
}

func TestANoticeIsToldAgainWhenItGainsAPart(t *testing.T) {
	var m memory
	for _, parts := range [][]string{{"cart"}, {"cart"}, {"cart", "payout"}, {"payout"}} {
		m.update(judged("eu", health.Notice{Kind: health.Held, Parts: parts, Command: "--type a.b"}), time.Now())
	}
	require.Len(t, m.Unsent, 2)
	assert.Contains(t, m.Unsent[1], "`--type a.b`")
}
