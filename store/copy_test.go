package store

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

// fillWithEveryKindOfRow leaves no table empty, and an event in each state.
func fillWithEveryKindOfRow(t *testing.T, s *Store) {
	ctx, page := t.Context(), step(0, 9)
	page.Gap = &ingest.Gap{LostCursor: "evt_lost", From: epoch, To: epoch.Add(time.Hour)}
	page.To.Scope = "a.b"
	page.Page.Entries[8].ID, page.Page.Entries[8].Payload = "odd\x00ID", []byte("odd\xff\x00bytes")
	page.Page.Entries = append(page.Page.Entries, schema.Entry{Defect: "odd", Raw: []byte("7")})
	run, err := s.Source(source).StartRun(ctx)
	require.NoError(t, err)
	run.Counts, run.Outcome = commit(t, s, page), ingest.CaughtUp
	require.NoError(t, s.Source(source).FinishRun(ctx, run))

	trial := event(11)
	trial.Test = true
	receiveAll(t, s, source, event(1), event(10), trial)
	require.NoError(t, app(s).Configure(ctx, queue.Settings{Target: "app", Filter: Filter{Since: epoch, Types: []string{"a.*"}}}))
	attempt(t, app(s), 0, accepted)
	attempt(t, app(s), 2, accepted)
	attempt(t, app(s), 3, queue.Outcome{Attempt: queue.Attempt{Status: 503, Detail: "not now"}, Failures: 1, RetryAt: epoch})
	attempt(t, app(s), 4, queue.Outcome{Attempt: queue.Attempt{Detail: "never"}})
	prune(t, s, 1, false)
	_, err = s.Upkeep().Erase(ctx, []string{source}, "usr_5", false)
	require.NoError(t, err)
	require.NoError(t, s.Probe(ctx))
	require.NoError(t, s.Audits(source, queue.Default).AddLacking(ctx, time.Now(), []int64{3}, nil))
	require.NoError(t, s.Audits(source, queue.Default).Record(ctx, audit.Summary{At: epoch, Until: epoch, Expected: 9, Lacking: 1}, &Filter{}, []int64{3}))
	require.NoError(t, s.Source(source).RecordRefusals(ctx, epoch, "wrong_secret"))
	dismiss(t, s, "stale")
	require.NoError(t, s.Source(source).RecordMissing(ctx, []schema.Entry{{Event: event(30)}}))
	fillWithRecords(t, s)
	require.NoError(t, s.Upkeep().WithNotifications(ctx, func(_ string, save func(string) error) error { return save("{}") }))
	require.NoError(t, s.db.Write(ctx, source, func(t *db.Tx) { t.Exec(ownInsert, source, id(12), "a.b", string(event(12).Payload)) }))
}

// fillWithRecords adds a destination that has records, with a delivery in each of their states.
func fillWithRecords(t *testing.T, s *Store) {
	ctx, billing := t.Context(), named(s, "billing")
	records := queue.Records{Name: "billing's", For: time.Hour, Grace: time.Minute, Key: "id"}
	require.NoError(t, billing.Configure(ctx, queue.Settings{Target: "billing", Records: records, RecordsSince: epoch}))
	require.NoError(t, billing.Route(ctx))
	require.NoError(t, billing.SaveKeys(ctx, true, func([]byte) string { return "a key" }))
	facts, err := billing.Facts(ctx, []int64{3, 4, 5, 7})
	require.NoError(t, err)
	require.NoError(t, billing.Save(ctx, []queue.Decision{
		{From: &facts[0], State: queue.Confirmed, Lacked: true},
		{From: &facts[1], State: queue.Held, Reason: queue.TooOld},
		{From: &facts[2], State: queue.Ignored, Reason: queue.UnknownType},
		{From: &facts[3], State: queue.Lacking, AskAt: epoch, AbsentAt: epoch},
	}, epoch))
	require.NoError(t, billing.EndRound(ctx, epoch, epoch))
	require.NoError(t, billing.SetUnchecked(ctx, true, "it is empty"))
	_, err = s.Endpoints(source).Save(ctx, "we_1", queue.Answer{Endpoints: []queue.Endpoint{{ID: "we_1", Types: []string{"*"}, Disabled: true}}})
	require.NoError(t, err)
	require.NoError(t, s.Upkeep().Keep(ctx, source, nil, 100_000*time.Hour))
}

// firstFilledBy has the format that added each table which a migration leaves empty.
var firstFilledBy = map[string]int{"audits": 2, "lacking": 2, "refusals": 2, "dismissals": 2, "notifications": 2, "record_types": 3, "unchecked": 3, "prunes": 3, "endpoints": 3, "missing": 3}

func requireNoEmptyTable(t *testing.T, s *Store, format int) {
	for _, table := range postgres.CopiedTables {
		if firstFilledBy[table] > format {
			continue
		}
		require.NotEqual(t, []int{0}, column[int](t, s, `SELECT count(*) FROM `+table), table)
	}
}

type hour struct {
	Start                 time.Time
	Live, Missed, FromLog int
}

// everything is all that can be learnt of a database.
type everything struct {
	Status       query.Status
	Destinations []query.Destination
	Stories      []query.Story
	Hours        []hour
	Checkpoints  []ingest.Checkpoint
	Runs         []ingest.Run
	Quarantined  []query.Quarantined
	Audits       []query.Audit
	Silence      query.Silence
}

func readEverything(t *testing.T, s *Store) (all everything) {
	ctx := t.Context()
	var errs [8]error
	all.Status, errs[0] = s.Query().Status(ctx, source)
	task := s.db.Task(ctx)
	all.Hours = db.All(task.Reader, func(row db.Row, h *hour) error {
		return row.Scan(db.Earliest(&h.Start), &h.Live, &h.Missed, &h.FromLog)
	},
		`SELECT hour * 3600000000, from_webhook + from_log - missed, missed, from_log FROM counters WHERE source = $1 AND hour >= $2 ORDER BY hour`, source, epoch.Unix()/3600)
	errs[1] = task.Err()
	all.Checkpoints, errs[2] = s.Source(source).Checkpoints(ctx)
	all.Runs, errs[3] = s.Source(source).Runs(ctx, 10)
	errs[4] = s.Query().Quarantined(ctx, "", "", func(q query.Quarantined) error { all.Quarantined = append(all.Quarantined, q); return nil })
	all.Audits, errs[5] = s.Query().Audits(ctx, source)
	all.Silence, errs[6] = s.Query().Silence(ctx, source, epoch)
	all.Destinations, errs[7] = s.Query().Destinations(ctx, source)
	require.NoError(t, errors.Join(errs[:]...))
	for i := range all.Destinations {
		all.Destinations[i].Backlog.WaitingSince = time.Time{} // SQLite has it only to the millisecond
	}
	for _, id := range listed(t, s, query.Query{}) {
		stories, err := s.Query().Stories(ctx, source, id)
		require.NoError(t, err)
		all.Stories = append(all.Stories, stories...)
	}
	return all
}

func TestACopyIsWholeAndCarriesOnWhereTheFileLeftOff(t *testing.T) {
	from, to := newSQLite(t), newPostgres(t)
	fillWithEveryKindOfRow(t, from)
	copied, err := from.Upkeep().CopyTo(t.Context(), to.Upkeep())
	require.NoError(t, err)
	assert.Equal(t, 13, copied.Events)
	requireNoEmptyTable(t, to, schema.Format)
	assert.Equal(t, readEverything(t, from), readEverything(t, to))

	more := step(0, 14)
	more.From = id(9)
	more.Page.Entries = append(more.Page.Entries, schema.Entry{Defect: "odd", Raw: []byte("8")})
	assert.Equal(t, commit(t, from, more), commit(t, to, more))
	requireTrueCounters(t, to)

	_, err = from.Upkeep().CopyTo(t.Context(), to.Upkeep())
	require.ErrorIs(t, err, errors.ErrUnsupported)
	assert.ErrorContains(t, err, "has rows already")
}

func TestAFileThatIsInUseIsNotCopied(t *testing.T) {
	from, to := newSQLite(t), newPostgres(t)
	serving := openAt(t, locationOf(from))
	receiveAll(t, serving, source, event(0))
	_, err := from.Upkeep().CopyTo(t.Context(), to.Upkeep())
	require.ErrorIs(t, err, db.ErrStillOpen)
	assert.Empty(t, listed(t, to, query.Query{}))
	receiveAll(t, serving, source, event(1))
}

func TestEveryTableIsCopiedAndEachEngineHasEveryMigration(t *testing.T) {
	assert.ElementsMatch(t, append([]string{"catchup_migrations", "heartbeat", "sqlite_sequence"}, postgres.CopiedTables...),
		column[string](t, newSQLite(t), `SELECT name FROM sqlite_schema WHERE type = 'table'`))
	assert.Len(t, schema.Migrations("sqlite"), schema.Format)
	assert.Len(t, schema.Migrations("postgres"), schema.Format)
}
