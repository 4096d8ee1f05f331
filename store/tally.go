package store

import (
	"time"

	"github.com/catchup/catchup/schema"
)

const microsPerHour = int64(time.Hour / time.Microsecond)

// tallies are what an insert adds to the tables of counts. They are kept here
// because a trigger would cost a backfill a third of its speed.
type tallies struct {
	byHour  map[int64]tally
	untried map[untriedKind]int
}

type tally struct{ fromWebhook, fromLog int }

type untriedKind struct {
	hour      int64
	eventType string
	skippable bool
}

func newTallies() tallies { return tallies{map[int64]tally{}, map[untriedKind]int{}} }

func (c tallies) add(entry *schema.Entry, via origin, now time.Time) {
	hour := sortTime(entry.Event, now) / microsPerHour
	count := c.byHour[hour]
	if via == fromLog {
		count.fromLog++
	} else {
		count.fromWebhook++
	}
	c.byHour[hour] = count
	if !entry.Test && entry.Payload != nil {
		c.untried[untriedKind{hour, label(entry.Type), via == fromLog && entry.Status == "delivered"}]++
	}
}

func (t *tx) saveTallies(source string, counts tallies) error {
	for hour, count := range counts.byHour {
		err := t.exec(`INSERT INTO tallies (source, hour, from_webhook, from_log, missed) VALUES ($1, $2, $3, $4, $4)
			ON CONFLICT (source, hour) DO UPDATE SET from_webhook = tallies.from_webhook + $3, from_log = tallies.from_log + $4, missed = tallies.missed + $4`,
			source, hour, count.fromWebhook, count.fromLog)
		if err != nil {
			return err
		}
	}
	for kind, count := range counts.untried {
		err := t.exec(`INSERT INTO untried (source, hour, type, skippable, events) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (source, hour, type, skippable) DO UPDATE SET events = untried.events + $5`,
			source, kind.hour, kind.eventType, kind.skippable, count)
		if err != nil {
			return err
		}
	}
	return nil
}
