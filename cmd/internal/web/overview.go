package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/query"
)

const (
	runsShown   = 5
	newestShown = 8
)

type overview struct {
	// Sources begins with the InTrouble.
	Sources, InTrouble []sourceView
	Spans              []span
	Span               span
	Newest             eventList
}

type sourceView struct {
	health.Health
	Notices      []noticeView
	Destinations []destinationView
	Chart        chart
	Outages      outageList
	Runs         []ingest.Run
}

func (s *site) overview(r *http.Request) (overview, error) {
	ctx := r.Context()
	o := overview{Spans: spans, Span: spanNamed(r.FormValue("span"))}
	all, err := s.survey.Read(ctx, s.db)
	if err != nil {
		return o, err
	}
	var healthy []sourceView
	for _, h := range all {
		view, err := s.viewSource(ctx, h, o.Span)
		if err != nil {
			return o, err
		}
		if len(h.Notices) > 0 {
			o.InTrouble = append(o.InTrouble, view)
		} else {
			healthy = append(healthy, view)
		}
	}
	o.Sources = slices.Concat(o.InTrouble, healthy)

	newest, err := s.db.Query().Newest(ctx, query.Lookup{Query: query.Query{Source: s.survey.Only}, Limit: newestShown})
	if err == nil {
		o.Newest, err = s.listEvents(ctx, newest.Records, len(all) > 1)
	}
	return o, err
}

func (s *site) viewSource(ctx context.Context, h health.Health, shown span) (sourceView, error) {
	view, now := sourceView{Health: h, Notices: viewNotices(h), Destinations: viewDestinations(h)}, time.Now()
	// An outage is told whole, even if it began before the span.
	hours, err := s.db.Query().Hours(ctx, h.Source, spans[len(spans)-1].start(now))
	if err != nil {
		return view, err
	}
	view.Chart = newChart(shown, now, hours)
	if view.Outages, err = s.listOutages(ctx, h.Source, hours, view.Chart); err != nil {
		return view, err
	}
	view.Runs, err = s.db.Source(h.Source).Runs(ctx, runsShown)
	return view, err
}

// A noticeView is a notice, and the way to what it is about.
type noticeView struct {
	health.Notice
	// Error is that of the last sync, for a notice about syncing.
	Error          string
	Link, LinkText string
}

func viewNotices(h health.Health) (views []noticeView) {
	gaps := h.Gaps // there is a notice for each, in this order
	for _, n := range h.Notices {
		view := noticeView{Notice: n}
		events := func(text string, filters ...string) {
			view.Link, view.LinkText = link("search", append(filters, "source", h.Source)...), text
		}
		since, destination := *cmp.Or(n.Since, &time.Time{}), *cmp.Or(n.Destination, new(""))
		switch {
		case (n.Kind == health.Failing || n.Kind == health.Stale) && h.HasRuns:
			view.Link, view.LinkText, view.Error = "#syncs-"+h.Source, "See the latest syncs", h.LastRun.Error
		case n.Kind == health.Silent || (n.Kind == health.Refused && h.Synced):
			events("See the events that no webhook has brought since", "state", "missed", "since", timeParameter(since))
		case n.Kind == health.PossibleGap:
			events("See the last events before the gap", "until", timeParameter(gaps[0].To))
			gaps = gaps[1:]
		case n.Kind == health.Quarantined:
			view.Link, view.LinkText = link("quarantine", "source", h.Source), "See these entries"
		case n.Kind == health.Backlog || n.Kind == health.Dead || n.Kind == health.Lacking:
			events("See these events", "state", n.Kind, "destination", destination)
		default:
			events("See the last events that were stored")
		}
		views = append(views, view)
	}
	return views
}

type destinationView struct {
	query.Destination
	NeedsAttention bool
}

func viewDestinations(h health.Health) (views []destinationView) {
	for _, d := range h.Destinations {
		isAboutIt := func(n health.Notice) bool { return n.Destination != nil && *n.Destination == d.Name }
		views = append(views, destinationView{d, slices.ContainsFunc(h.Notices, isAboutIt)})
	}
	return views
}

// Unaccepted is the size of the backlog.
func (d destinationView) Unaccepted() int { return d.Backlog.Events() }
