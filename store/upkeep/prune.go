package upkeep

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// payloadsPerWrite keeps short the transactions that remove payloads.
const payloadsPerWrite = 500

// bytesPerMerge is about half of what one of SQLite's pages holds.
const bytesPerMerge = 6 << 10

// A Pruned says what [Upkeep.Prune] did.
type Pruned struct {
	// Events counts the payloads that were dropped, and Bytes their size.
	Events int
	Bytes  int64
	// Spared counts those that are old enough, but that some destination still needs.
	Spared int
}

// Prune drops the payloads of source's events from before a time, and their deliveries and attempts, in short
// transactions. The IDs stay, so no re-read brings them back. With dryRun it only reads.
func (u Upkeep) Prune(ctx context.Context, source string, declared Declared, before time.Time, dryRun bool) (p Pruned, _ error) {
	task := u.db.Task(ctx)
	for after := int64(0); ; {
		sizes := map[int64]int64{}
		task.Query(func(row db.Row) error {
			var seq, size int64
			err := row.Scan(&after, &seq, &size)
			sizes[seq] = size
			return err
		}, `SELECT e.arrival, seq, octet_length(payload) FROM events e INDEXED BY events_by_arrival
			WHERE source = $1 AND e.arrival > $2 AND payload IS NOT NULL AND parsed AND +sort_time < $3 ORDER BY 1 LIMIT $4`,
			source, after, before.UnixMicro(), payloadsPerWrite)
		dropped := unneeded(task.Reader, source, declared, slices.Collect(maps.Keys(sizes)))
		if candidates := dropped; !dryRun && len(candidates) > 0 {
			task.Write(source, func(t *db.Tx) {
				// An erasure or a replay may have come between.
				whole := db.Column[int64](t.Reader, `SELECT seq FROM events WHERE seq = ANY($1) AND removed IS NULL`, candidates)
				dropped = unneeded(t.Reader, source, declared, whole)
				removePayloads(t, dropped, "pruned")
				queue.Forget(t, dropped)
				mergePages(t, dropped, sizes)
			})
		}
		if len(sizes) == 0 || task.Err() != nil {
			return p, task.Err()
		}
		p.Events, p.Spared = p.Events+len(dropped), p.Spared+len(sizes)-len(dropped)
		for _, seq := range dropped {
			p.Bytes += sizes[seq]
		}
	}
}

// Keep is Prune for frequent runs. Pruning reads all of the source's events, so Keep
// does it only every twentieth of age, and at least once a day.
func (u Upkeep) Keep(ctx context.Context, source string, declared Declared, age time.Duration) error {
	task, now := u.db.Task(ctx), time.Now()
	var last time.Time
	if task.Query(db.Into(db.Time(&last)), `SELECT pruned_at FROM prunes WHERE source = $1`, source); task.Err() != nil || now.Sub(last).Abs() < min(age/20, 24*time.Hour) {
		return task.Err()
	}
	_, err := u.Prune(ctx, source, declared, now.Add(-age), false)
	task.Fail(err)
	task.Write(source, func(t *db.Tx) {
		t.Exec(`INSERT INTO prunes (source, pruned_at) VALUES ($1, $2) ON CONFLICT (source) DO UPDATE SET pruned_at = $2`, source, db.Stamp(now))
	})
	return task.Err()
}

// unneeded returns those of seqs that may be pruned. It leaves out the events that some destination
// lacks, or has yet to accept or confirm, even if they aren't routed yet.
func unneeded(r *db.Reader, source string, declared Declared, seqs []int64) []int64 {
	args, needed := db.Args{seqs}, audit.IsLacking(`true`)
	orNeededBy := func(number int64, filter queue.Filter) {
		filter.Subscription = filter.Subscription.Widest()
		needed += ` OR coalesce(` + queue.OfDelivery(queue.IsOpen, args.Add(number)) + `, ` + filter.Condition(&args) + `)`
	}
	recorded := map[string]queue.Destination{}
	for _, d := range queue.ReadDestinations(r, source) {
		recorded[d.Name] = d
		orNeededBy(d.Number, d.Filter)
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		orNeededBy(recorded[name].Number, declared[name].Following(recorded[name].Filter))
	}
	return db.Column[int64](r, `SELECT seq FROM events e WHERE seq = ANY($1) AND NOT (`+needed+`)`, args...)
}

// removePayloads also cancels the events' deliveries, and drops the application's answers, which may repeat a payload.
func removePayloads(t *db.Tx, seqs []int64, why string) {
	t.Exec(`UPDATE events SET payload = NULL, headers = NULL, removed = $2 WHERE seq = ANY($1)`, seqs, why)
	t.Exec(`UPDATE attempts SET detail = NULL WHERE seq = ANY($1) AND detail IS NOT NULL`, seqs)
	queue.Cancel(t, seqs)
}

// mergePages frees the pages that pruned rows have left mostly empty, which SQLite does only when it deletes a row of one.
// Assigning seq deletes and inserts a row. That also rewrites its entry in every index, so only a few rows of each page get it.
func mergePages(t *db.Tx, pruned []int64, sizes map[int64]int64) {
	var some []int64
	var freed int64
	for _, seq := range slices.Sorted(slices.Values(pruned)) {
		if freed += sizes[seq]; freed >= bytesPerMerge {
			some, freed = append(some, seq), 0
		}
	}
	t.Exec(`UPDATE events SET seq = seq WHERE seq = ANY($1)`, some)
}
