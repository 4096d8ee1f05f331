package web

import (
	"fmt"
	"time"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store/query"
)

const (
	day = 24 * time.Hour
	// ticks is how many times the axis names. It divides every span's bars.
	ticks = 4
)

// A span is how far back a chart goes, and how finely.
type span struct {
	Name, Label string
	// Per names the time that a bar covers.
	Per        string
	bars       int
	barWidth   time.Duration
	tickLayout string
}

var spans = []span{
	{"day", "24 hours", "an hour", 24, time.Hour, "15:04"},
	{"week", "7 days", "in 3 hours", 56, 3 * time.Hour, "Mon 15:04"},
	{"month", "30 days", "in 12 hours", 60, 12 * time.Hour, time.DateOnly},
	{"year", "52 weeks", "a week", 52, 7 * day, "Jan 2006"},
}

func spanNamed(name string) span {
	for _, s := range spans {
		if s.Name == name {
			return s
		}
	}
	return spans[0]
}

// start is the beginning of the first bar, where the last holds now.
func (s span) start(now time.Time) time.Time {
	return now.UTC().Truncate(s.barWidth).Add(-time.Duration(s.bars-1) * s.barWidth)
}

// A chart stacks recovered events on live ones. Its lengths are percentages.
type chart struct {
	Start time.Time
	Bars  []bar
	Ticks []string
	Peak  int
	counts
}

// counts go by the path that brought an event first, so an outage stays when the provider's own retries arrive.
type counts struct{ Live, Recovered int }

func (c *counts) add(h query.Hour) {
	c.Live, c.Recovered = c.Live+h.Live+h.Missed-h.FromLog, c.Recovered+h.FromLog
}

// Events counts both kinds.
func (c counts) Events() int { return c.Live + c.Recovered }

type bar struct {
	Title string

	X, Width                    float64
	LiveY, LiveHeight           float64
	RecoveredY, RecoveredHeight float64
}

func newChart(s span, now time.Time, hours []query.Hour) (c chart) {
	c.Start = s.start(now)
	sums := make([]counts, s.bars)
	for _, h := range hours {
		if h.Start.Before(c.Start) {
			continue
		}
		sum := &sums[min(int(h.Start.Sub(c.Start)/s.barWidth), s.bars-1)] // a provider's clock may be ahead
		sum.add(h)
		c.add(h)
		c.Peak = max(c.Peak, sum.Events())
	}
	// One recovered event among thousands must still show.
	height := func(events int) float64 {
		return max(100*float64(events)/float64(max(c.Peak, 1)), 2*float64(min(events, 1)))
	}
	slot := 100 / float64(s.bars)
	for i, sum := range sums {
		from := c.Start.Add(time.Duration(i) * s.barWidth)
		if i%(s.bars/ticks) == 0 {
			c.Ticks = append(c.Ticks, from.Format(s.tickLayout))
		}
		b := bar{
			Title: fmt.Sprintf("From %s UTC: %s live, %s recovered", clock(from), report.Number(sum.Live), report.Number(sum.Recovered)),
			X:     slot * (float64(i) + 0.1), Width: slot * 0.8, LiveHeight: height(sum.Live), RecoveredHeight: height(sum.Recovered),
		}
		b.LiveY = 100 - b.LiveHeight
		b.RecoveredY = max(b.LiveY-b.RecoveredHeight, 0)
		c.Bars = append(c.Bars, b)
	}
	return c
}
