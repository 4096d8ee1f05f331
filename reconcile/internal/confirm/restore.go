package confirm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/catchup/catchup/store/queue"
)

const (
	// recentEvents is how many of the most recently confirmed events each round asks about again. It
	// is also how many in a row must be present to mark the end of a loss.
	recentEvents = 5
	// With fewer than fewEvents events younger than have-for, a single present one marks the end of a loss.
	fewEvents = 10
)

// A lossSearch goes back through the confirmed events, to find how many the application has lost.
type lossSearch struct {
	remembers time.Time
	// needed is how many events in a row must be present to end the loss, and run is the current count.
	needed, run int
	// keptUntil is the time of the oldest event in that run. The application has kept what it recorded before then.
	keptUntil time.Time
	seen      int

	// lost holds the missing events, and young those of them that are too recent to have been
	// forgotten. forgotten holds old missing events beyond the end of the loss.
	lost, young, forgotten []int64
}

func (s *lossSearch) hasEnd() bool { return s.run >= s.needed }

// step takes the next event, and reports whether the search goes on.
//
// An application records events a little out of order, so the search goes on past the end of the loss, through all that it may have recorded later.
func (s *lossSearch) step(f *queue.Facts, present bool) bool {
	isYoung := !f.Time.Before(s.remembers)
	switch s.seen++; {
	case s.hasEnd() && s.seen > recentEvents && f.ConfirmedAt.Before(s.keptUntil):
		return false
	case present && !s.hasEnd() && len(s.lost) > 0:
		isReplayed := f.Requested && (f.State != queue.Confirmed || f.AcceptedAt.After(f.ConfirmedAt))
		if s.run++; isReplayed || f.Time.After(f.ConfirmedAt) { // one that was replayed or is dated ahead may have been recorded at any time
			s.keptUntil = time.Time{}
		} else if s.run == 1 || f.Time.Before(s.keptUntil) {
			s.keptUntil = f.Time
		}
	case present:
	case s.hasEnd() && !isYoung:
		s.forgotten = append(s.forgotten, f.Seq)
	default:
		if s.lost = append(s.lost, f.Seq); isYoung {
			s.young = append(s.young, f.Seq)
		}
		if !s.hasEnd() {
			s.run = 0
		}
	}
	return true
}

// checkRecent asks again about the events that the application recorded last. If any is gone, it
// searches for the whole loss, and returns the events to decide again.
func (r *Round) checkRecent(ctx context.Context) (lost []int64, _ error) {
	latest, err := r.recentlyRecorded(ctx)
	if err != nil {
		return nil, err
	}
	present, err := r.ask(ctx, latest)
	if err != nil || !slices.Contains(present, false) {
		r.keepRecent(latest, present)
		return nil, err
	}
	search, err := r.searchLoss(ctx)
	switch {
	case err != nil:
		return nil, err
	case search.hasEnd():
	case len(search.young) == 0:
		search.lost, search.forgotten = nil, search.lost
	default:
		if !r.DryRun {
			err = r.Queue.Doubt(ctx, search.young)
		}
		return nil, cmp.Or(err, fmt.Errorf("%w: %s: the IDs that they had before are missing, including %s that they should still remember; "+
			"they may be another database's, or emptied, or kept for less than have-for",
			ErrUnchecked, queue.LookWrong, humanize.Comma(int64(len(search.young)))))
	}
	if !r.DryRun {
		err = r.Queue.Forgotten(ctx, search.forgotten)
	}
	return search.lost, err
}

// stillGone returns the events that were gone while the records looked wrong, and that have not come back with the most recent ones.
func (r *Round) stillGone(ctx context.Context) (gone []int64, _ error) {
	doubted, err := r.Queue.Doubted(ctx)
	for chunk := range slices.Chunk(doubted, Batch) {
		events, err := r.Queue.Facts(ctx, chunk)
		if err != nil {
			return nil, err
		}
		present, err := r.ask(ctx, events)
		if err != nil {
			return nil, err
		}
		for i := range events {
			if !present[i] {
				gone = append(gone, events[i].Seq)
			}
		}
	}
	return gone, err
}

// recentlyRecorded returns the most recently confirmed events. A repair is confirmed only after have-grace, and would hide
// what the application recorded meanwhile. So where there are repairs, it adds the newest events that were confirmed after those were accepted.
func (r *Round) recentlyRecorded(ctx context.Context) ([]queue.Facts, error) {
	top := r.top()
	latest, err := r.Queue.LatestConfirmed(ctx, top, recentEvents)
	if err != nil || !slices.ContainsFunc(latest, func(f queue.Facts) bool { return f.Lacked }) {
		return latest, err
	}
	repairedAt := slices.MaxFunc(latest, func(a, b queue.Facts) int { return a.AcceptedAt.Compare(b.AcceptedAt) }).AcceptedAt
	newest, err := r.Queue.NewestHad(ctx, top.ConfirmedAt, recentEvents)
	for _, f := range newest {
		if f.ConfirmedAt.After(repairedAt) && f.ConfirmedAt.Before(top.ConfirmedAt) && f.Time.After(r.Remembers) && !slices.Contains(queue.Seqs(latest), f.Seq) {
			latest = append(latest, f)
		}
	}
	return latest, err
}

func (r *Round) searchLoss(ctx context.Context) (*lossSearch, error) {
	search := &lossSearch{remembers: r.Remembers, needed: 1}
	var stillThere []queue.Facts
	defer func() { r.keepRecent(stillThere, slices.Repeat([]bool{true}, len(stillThere))) }()
	for after, limit := r.top(), 100; ; limit = min(10*limit, Batch) {
		events, err := r.Queue.LatestConfirmed(ctx, after, limit)
		if err != nil || len(events) == 0 {
			return search, err
		}
		present, err := r.ask(ctx, events)
		if err != nil {
			return search, err
		}
		if search.seen == 0 && len(slices.DeleteFunc(slices.Clone(events), func(f queue.Facts) bool { return f.Time.Before(r.Remembers) })) >= fewEvents {
			search.needed = recentEvents
		}
		for i := range events {
			if present[i] && len(stillThere) < recentEvents {
				stillThere = append(stillThere, events[i])
			}
			if !search.step(&events[i], present[i]) {
				return search, nil
			}
		}
		after = events[len(events)-1]
	}
}

// top is the place to start listing confirmed events, newest first. It skips
// those that were dated by a clock that was ahead.
func (r *Round) top() queue.Facts { return queue.Facts{ConfirmedAt: r.Now.Add(time.Minute)} }

// keepRecent remembers the events to ask about with every batch. It skips those old enough to be forgotten at any moment.
func (r *Round) keepRecent(events []queue.Facts, present []bool) {
	for i := range present {
		if id := r.idOf(&events[i]); id != "" && events[i].Time.After(r.Remembers) {
			r.recent = append(r.recent, id)
		}
	}
}
