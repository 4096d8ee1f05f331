package reconcile

import (
	"cmp"
	"context"
	"hash/maphash"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/queue"
)

// A Forecast is what a dry run expects a destination's next drain to do.
type Forecast struct {
	Destination string
	// Sent counts the events that would be sent, Waiting those whose retry isn't due, and Expired those that would be too old.
	Sent, Waiting, Expired int
	// Checked is what the records say, or nil if there are none.
	Checked *CheckResult
	// Unchecked means that there are records, and that they gave no answer or looked wrong.
	Unchecked bool
}

// A dryRun takes the place of the commits. It only reads.
type dryRun struct {
	source       ingest.Source
	destinations []*dryDestination
	// seen holds a hash of each entry that a real run would have stored, quarantined or
	// updated by now. The value says whether its status is "delivered".
	seen map[uint64]bool
	seed maphash.Seed
}

type dryDestination struct {
	name  string
	queue queue.Queue
	// young is filter without the events that would expire.
	filter, young store.Filter
	// added and addedYoung are how many more events filter and young would select after the run.
	added, addedYoung int
	// addedWaiting is the same for the retries that aren't due.
	addedWaiting int
	// round replaces those three counts if the destination has records.
	round *dryRound
}

func newDryRun(ctx context.Context, db *store.Store, source string, dispatchers []*Dispatcher) (*dryRun, error) {
	dry := &dryRun{source: db.Source(source), seen: map[uint64]bool{}, seed: maphash.MakeSeed()}
	for _, d := range dispatchers {
		d := *d
		d.Source, d.Store = source, db
		settings, _, err := d.settings(ctx)
		if err != nil {
			return nil, err
		}
		young := settings.Filter
		if young.MaxAge > 0 && time.Since(young.Since) > young.MaxAge {
			young.Since = time.Now().Add(-young.MaxAge)
		}
		one := &dryDestination{name: d.destination(), queue: d.queue(), filter: settings.Filter, young: young}
		if dry.destinations = append(dry.destinations, one); settings.HasRecords() {
			one.round = newDryRound(ctx, &d, settings)
		}
	}
	return dry, nil
}

// count says what a commit of the steps would do.
func (dry *dryRun) count(ctx context.Context, steps []ingest.Step) (counts ingest.Counts, _ error) {
	for _, step := range steps {
		entries := step.Page.Entries
		copies, err := dry.source.Copies(ctx, entries)
		if err != nil {
			return counts, err
		}
		counts.Pages, counts.Fetched = counts.Pages+1, counts.Fetched+len(entries)
		for i, entry := range entries {
			switch ours := copies[i]; {
			case entry.Defect != "" && (!entry.Expired || !ours.Stored):
				if !ours.Quarantined && dry.isFirst("defect "+ingest.Digest(&entry), entry) {
					counts.Quarantined++
				}
			case !ours.Stored && dry.isFirst("event "+entry.ID, entry):
				counts.AddNew(&entry)
				for _, d := range dry.destinations {
					if d.add(entry, 1); d.round != nil && d.filter.Selects(entry) {
						d.round.add(ctx, entry)
					}
				}
			default:
				counts.Duplicates++
				if err := dry.followStatus(ctx, entry, ours); err != nil {
					return counts, err
				}
			}
		}
	}
	return counts, nil
}

func (dry *dryRun) isFirst(name string, entry schema.Entry) bool {
	key := maphash.String(dry.seed, name)
	_, seen := dry.seen[key]
	if !seen {
		dry.seen[key] = entry.Status == "delivered"
	}
	return !seen
}

// followStatus allows for a stored event whose delivery status has changed in the log, which matters to [store.Filter.SkipDelivered].
func (dry *dryRun) followStatus(ctx context.Context, entry schema.Entry, ours ingest.Copy) error {
	key := maphash.String(dry.seed, "event "+entry.ID)
	was, seen := dry.seen[key]
	was, is := was || (!seen && ours.LogStatus == "delivered"), entry.Status == "delivered"
	if entry.Status == "" || is == was || (ours.Stored && (!ours.Missed || ours.Payload == nil)) {
		return nil
	}
	dry.seen[key] = is
	change := 1
	if entry.Status = ""; is {
		change = -1
	}
	for _, d := range dry.destinations {
		if !d.filter.SkipDelivered || !d.filter.Selects(entry) {
			continue
		}
		switch routable, notDue, err := d.queue.Routable(ctx, ours.Seq); {
		case err != nil:
			return err
		case routable && notDue:
			d.addedWaiting += change
		case routable:
			d.add(entry, change)
		}
	}
	return nil
}

func (d *dryDestination) add(entry schema.Entry, count int) {
	if d.filter.Selects(entry) {
		d.added += count
	}
	if d.young.Selects(entry) {
		d.addedYoung += count
	}
}

// forecasts adds what the run would store to each destination's backlog.
func (dry *dryRun) forecasts(ctx context.Context) (all []Forecast, recordsErr error) {
	for _, d := range dry.destinations {
		if d.round != nil {
			forecast, err := d.round.forecast(ctx, d.name)
			all, recordsErr = append(all, forecast), cmp.Or(recordsErr, err)
			continue
		}
		backlog, err := d.queue.Backlog(ctx, d.filter)
		young := backlog
		if err == nil && d.filter.MaxAge > 0 {
			young, err = d.queue.Backlog(ctx, d.young)
		}
		if err != nil {
			return all, err
		}
		due := backlog.Pending + backlog.Due + d.added
		sent := min(young.Pending+young.Due+d.addedYoung, due)
		all = append(all, Forecast{Destination: d.name, Sent: sent, Waiting: backlog.Waiting - backlog.Due + d.addedWaiting, Expired: due - sent})
	}
	return all, recordsErr
}
