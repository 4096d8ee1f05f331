package web

import (
	"context"
	"net/http"

	"github.com/catchup/catchup/store/query"
)

// entryBytesShown keeps a page of entries light.
const entryBytesShown = 4 << 10

type entryView struct {
	query.Quarantined
	Excerpt excerpt
}

func viewEntry(q query.Quarantined) entryView {
	view := entryView{q, newExcerpt(q.Entry, entryBytesShown)}
	view.Entry = nil
	return view
}

type quarantineView struct {
	Source string
	// ShowsDismissed says which of the two lists this is. Others counts the entries of the other.
	ShowsDismissed bool
	Total, Others  int
	Entries        []entryView
	Pager          pager
}

func (s *site) quarantine(r *http.Request) (quarantineView, error) {
	view, skip := quarantineView{Source: s.source(r), ShowsDismissed: r.FormValue("state") == "dismissed"}, rowsToSkip(r)
	err := s.db.Query().Quarantined(r.Context(), view.Source, "", func(q query.Quarantined) error {
		if q.Dismissed != view.ShowsDismissed {
			view.Others++
		} else if view.Total++; view.Total > skip && len(view.Entries) < rowsPerPage {
			view.Entries = append(view.Entries, viewEntry(q))
		}
		return nil
	})
	view.Pager = newPager(r, view.Total)
	return view, err
}

func (s *site) entriesWithID(ctx context.Context, source, id string) (entries []entryView, err error) {
	err = s.db.Query().Quarantined(ctx, source, id, func(q query.Quarantined) error {
		if len(entries) < rowsPerPage {
			entries = append(entries, viewEntry(q))
		}
		return nil
	})
	return entries, err
}
