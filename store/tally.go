package store

import "time"

// tallies are the changes that a transaction makes to the counts, by hour.
// They are kept here because a trigger would cost a backfill a third of its speed.
type tallies map[int64]tally

type tally struct{ fromWebhook, fromLog, missed int }

// tally is what one new event adds.
func (via origin) tally() tally {
	if via == fromLog {
		return tally{fromLog: 1, missed: 1}
	}
	return tally{fromWebhook: 1}
}

func (c tallies) add(sortTime int64, more tally) {
	hour := sortTime / time.Hour.Microseconds()
	was := c[hour]
	c[hour] = tally{was.fromWebhook + more.fromWebhook, was.fromLog + more.fromLog, was.missed + more.missed}
}

func (t *tx) saveTallies(source string, counts tallies) error {
	for hour, count := range counts {
		_, err := t.exec(`INSERT INTO tallies (source, hour, from_webhook, from_log, missed) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (source, hour) DO UPDATE SET
				from_webhook = tallies.from_webhook + excluded.from_webhook,
				from_log = tallies.from_log + excluded.from_log,
				missed = tallies.missed + excluded.missed`,
			source, hour, count.fromWebhook, count.fromLog, count.missed)
		if err != nil {
			return err
		}
	}
	return nil
}
