package simulation

import "time"

// setClockBack is a machine whose clock has been a year ahead for a little while, and is put right.
//
// The virtual clock only goes forward, so this moves the times that were saved in that while, with both processes stopped.
// What catchup would have decided by the wrong clock is left out, and it was right for the first sync. A jump forward is no different from a long outage.
func (w *world) setClockBack(s step) {
	w.stopAll()
	w.observe()
	const ahead = 365 * day
	since := latest(time.Now().Add(-time.Duration(1+s.Which)*3*time.Second), w.installedAt.Add(time.Microsecond))
	stamp := func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000Z") }
	for _, c := range [][2]string{
		{"cursors", "caught_up_at"}, {"cursors", "reread_from"}, {"runs", "started_at"}, {"runs", "finished_at"},
		{"destinations", "paused_until"}, {"destinations", "checked_at"}, {"attempts", "ended_at"}, {"record_types", "tried_at"},
	} {
		_, err := w.db.sql.Exec(`UPDATE `+c[0]+` SET `+c[1]+` = $1 WHERE `+c[1]+` >= $2`, stamp(time.Now().Add(ahead)), stamp(since))
		w.check(err)
	}
	for column, condition := range map[string]string{"due": `state = 'waiting'`, "ask_at": `true`, "queued_at": `true`, "absent_at": `true`} {
		_, err := w.db.sql.Exec(`UPDATE deliveries SET `+column+` = `+column+` + $1 WHERE `+column+` BETWEEN $2 AND $3 AND `+condition,
			ahead.Microseconds(), since.UnixMicro(), time.Now().Add(ahead/2).UnixMicro())
		w.check(err)
	}
	w.clockSetAt = time.Now()
	if r := w.destinations[0].records; r != nil {
		r.spareTrials++
	}
}
