package store

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/internal/postgres/postgrestest"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

var release = flag.Bool("release", false, "write testdata for a new format; needs CATCHUP_TEST_POSTGRES and pg_dump")

// dumpedSchema stands for the schema's name in a released dump.
const dumpedSchema = "released_schema"

// releasedFile names a file that was written along with a format, and is never written again.
func releasedFile(format int, name string) string {
	return filepath.Join("testdata", fmt.Sprintf("format-%d", format), name)
}

func readReleased(t *testing.T, format int, name string) string {
	content, err := os.ReadFile(releasedFile(format, name))
	require.NoError(t, err, "only the newest format may lack its testdata")
	return string(content)
}

func migrationDigests(format int) string {
	return fmt.Sprintf("%x sqlite\n%x postgres\n",
		sha256.Sum256([]byte(schema.Migrations("sqlite")[format-1])), sha256.Sum256([]byte(schema.Migrations("postgres")[format-1])))
}

func TestAReleasedDatabaseOpensWholeAndCarriesOn(t *testing.T) {
	newest := schema.Format
	if *release {
		writeReleased(t, newest)
	}
	for format := 1; format <= newest; format++ {
		if _, err := os.Stat(releasedFile(format, "")); format == newest && errors.Is(err, os.ErrNotExist) {
			t.Logf("format %d is not released yet; at its release, run: go test ./store -run Released -release", format)
			break
		}
		assert.Equal(t, readReleased(t, format, "migrations.sha256"), migrationDigests(format), "a released migration is never edited")

		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			onEachLocation(t, func(t *testing.T, location string) {
				restoreReleased(t, location, format)
				requireWhole(t, openAt(t, location), format)
			})
		})
	}
}

// restoreReleased puts a released database at a location, without opening it.
func restoreReleased(t *testing.T, location string, format int) {
	if postgres.IsURL(location) {
		execute(t, outsider(t, location), strings.ReplaceAll(readReleased(t, format, "postgres.sql"), dumpedSchema, postgrestest.Schema(t, location)))
	} else {
		require.NoError(t, os.WriteFile(location, []byte(readReleased(t, format, "database.sqlite")), 0o600))
	}
}

type object = map[string]any

// contentsOf returns all that a database holds, in the shape and the words of contents.json, which can't follow a renaming.
func contentsOf(t *testing.T, s *Store) object {
	merge := func(parts ...any) (merged object) {
		for _, part := range parts {
			text, err := json.Marshal(part)
			require.NoError(t, err)
			require.NoError(t, json.Unmarshal(text, &merged))
		}
		return merged
	}
	all := readEverything(t, s)
	var stories, runs []object
	for _, story := range all.Stories {
		d := story.Deliveries[slices.IndexFunc(story.Deliveries, func(d query.Delivery) bool { return d.Destination.Name == queue.Default })]
		state := map[queue.State]string{queue.Pending: "owed", queue.Waiting: "wait", queue.Accepted: "done", queue.Dead: "dead", queue.Cancelled: "void"}[d.State]
		if d.State == "" {
			state = map[bool]string{true: "owed", false: "void"}[story.Payload != nil]
		}
		var attempts []queue.Outcome
		for _, a := range d.Attempts {
			attempts = append(attempts, queue.Outcome{Attempt: a, Seq: story.Seq})
		}
		stories = append(stories, merge(story.Record, object{
			"Handoff": state, "Attempts": attempts, "RetryAt": d.RetryAt, "Forwarder": d.Destination.Settings,
			"Deliveries": story.Deliveries, "Selected": d.Selected, "Routed": d.State != "", "Lacking": slices.Contains(story.LackedBy, queue.Default),
		}))
	}
	for _, run := range all.Runs {
		runs = append(runs, merge(run, object{"Source": source}))
	}
	d := all.Destinations[slices.IndexFunc(all.Destinations, func(d query.Destination) bool { return d.Name == queue.Default })]
	return object{
		"Status": merge(all.Status, object{
			"Incomplete": all.Status.Unparsed, "LastRun": merge(all.Status.LastRun, object{"Source": ""}), "Forwarder": d.Settings, "Dead": d.Dead,
			"Backlog": object{"Untried": d.Backlog.Pending, "Retries": d.Backlog.Waiting, "DueRetries": d.Backlog.Due, "Oldest": d.Backlog.Oldest},
		}),
		"Destinations": all.Destinations, "Stories": stories, "Hours": all.Hours, "Trail": all.Checkpoints, "Runs": runs,
		"Quarantined": all.Quarantined, "Audits": all.Audits, "Symptoms": merge(all.Status, all.Silence),
	}
}

func requireWhole(t *testing.T, s *Store, format int) {
	requireNoEmptyTable(t, s, format)
	found, err := json.Marshal(contentsOf(t, s))
	require.NoError(t, err)
	var want, got any
	require.NoError(t, errors.Join(json.Unmarshal([]byte(readReleased(t, format, "contents.json")), &want), json.Unmarshal(found, &got)))
	dropNewFields(got, want)
	require.Equal(t, want, got)

	more := step(0, 14)
	more.From = id(9)
	assert.Equal(t, ingest.Counts{Pages: 1, Fetched: 15, Stored: 3, Duplicates: 12, Undelivered: 3}, commit(t, s, more))
	assert.Equal(t, id(14), cursorID(t, s))
	requireTrueCounters(t, s)
}

// dropNewFields takes out of some JSON the fields that were added after the released one was written.
func dropNewFields(now, released any) {
	switch now := now.(type) {
	case map[string]any:
		fields, _ := released.(map[string]any)
		for name, value := range now {
			if was, known := fields[name]; known {
				dropNewFields(value, was)
			} else {
				delete(now, name)
			}
		}
	case []any:
		items, _ := released.([]any)
		for i := range min(len(now), len(items)) {
			dropNewFields(now[i], items[i])
		}
	}
}

func writeReleased(t *testing.T, format int) {
	require.NoError(t, os.Mkdir(releasedFile(format, ""), 0o755))
	file, server := newSQLite(t), newPostgres(t)
	fillWithEveryKindOfRow(t, file)
	_, err := file.Upkeep().Backup(t.Context(), releasedFile(format, "database.sqlite"))
	require.NoError(t, err)
	_, err = file.Upkeep().CopyTo(t.Context(), server.Upkeep())
	require.NoError(t, err)

	home := postgrestest.Schema(t, locationOf(server))
	dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", "--schema", home, os.Getenv("CATCHUP_TEST_POSTGRES")).Output()
	require.NoError(t, err)
	statements := regexp.MustCompile(`(?m)^(--|\\).*\n|^\n`).ReplaceAllString(string(dump), "") // comments, and what only psql knows
	contents, err := json.MarshalIndent(contentsOf(t, file), "", "\t")
	require.NoError(t, err)
	for name, content := range map[string]string{
		"postgres.sql": strings.ReplaceAll(statements, home, dumpedSchema), "contents.json": string(contents) + "\n", "migrations.sha256": migrationDigests(format),
	} {
		require.NoError(t, os.WriteFile(releasedFile(format, name), []byte(content), 0o644))
	}
}
