package web

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/store/query"
)

const typesSuggested = 200

// A state is one choice of the filter of that name.
type state struct {
	Name, Label string
	lookup      query.Lookup
}

var states = []state{
	{"", "Any", query.Lookup{}},
	{"live", "Came by webhook first", query.Lookup{Query: query.Query{Origin: "webhook"}}},
	{"recovered", "Recovered from the log", query.Lookup{Query: query.Query{Origin: "log"}}},
	{"missed", "Missed: no webhook ever", query.Lookup{Query: query.Query{Missed: true}}},
	{"backlog", "In the backlog", query.Lookup{Backlog: true}},
	{"waiting", "Waiting for a retry", query.Lookup{Query: query.Query{Waiting: true}}},
	{"dead", "Dead", query.Lookup{Query: query.Query{Dead: true}}},
	{"expired", "Expired", query.Lookup{Query: query.Query{Expired: true}}},
	{"lacking", "Lacking, says the audit", query.Lookup{Query: query.Query{Lacking: true}}},
}

// filters are the form's fields, as they were sent.
type filters struct{ Text, Source, Destination, Type, State, Since, Until string }

type results struct {
	filters
	Sources, Destinations, Types []string
	States                       []state
	// Mistake says what is wrong with a filter.
	Mistake string

	Events eventList
	// Total is only a lower bound unless IsExact.
	Total       int
	IsExact     bool
	Pager       pager
	Quarantined []entryView
}

func (s *site) search(r *http.Request) (results, error) {
	field := func(name string) string { return strings.TrimSpace(r.FormValue(name)) }
	ctx, found := r.Context(), results{States: states, filters: filters{
		Text: field("q"), Source: s.source(r), Destination: field("destination"), Type: field("type"), State: field("state"), Since: field("since"), Until: field("until"),
	}}
	if err := s.readChoices(ctx, &found); err != nil {
		return found, err
	}
	var lookup query.Lookup
	if lookup, found.Mistake = found.lookup(); found.Mistake != "" {
		return found, nil
	}
	lookup.Destination, lookup.Skip, lookup.Limit = found.Destination, rowsToSkip(r), rowsPerPage
	page, err := s.db.Query().Newest(ctx, lookup)
	if err != nil {
		return found, err
	}
	if found.Total, found.IsExact, found.Pager = page.Total, page.IsExact, newPager(r, page.Total); !page.IsExact {
		found.Total-- // "more than" a round number
	}
	if found.Events, err = s.listEvents(ctx, page.Records, len(found.Sources) > 1); err == nil && found.Text != "" {
		found.Quarantined, err = s.entriesWithID(ctx, found.Source, found.Text)
	}
	return found, err
}

// IsFiltered reports whether anything but the text narrows the list.
func (f filters) IsFiltered() bool { return f != filters{Text: f.Text} }

func (f filters) lookup() (l query.Lookup, mistake string) {
	at := slices.IndexFunc(states, func(s state) bool { return s.Name == f.State })
	if at < 0 {
		return l, "There is no state called " + f.State + ". Pick one from the list."
	}
	l = states[at].lookup
	l.Text, l.Source, l.Routed = f.Text, f.Source, f.Destination != "" && !l.Backlog
	l.Types, _ = config.List(f.Type)
	var err error
	if l.Since, err = readTime(f.Since); err != nil {
		return l, "“From” can't be read: " + err.Error() + "."
	}
	if l.Until, err = readTime(f.Until); err != nil {
		return l, "“Before” can't be read: " + err.Error() + "."
	}
	return l, ""
}

// readTime takes what the commands take, and a time with no zone too, as the page shows all of its own in UTC.
func readTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if t, err := config.Time(text + "Z"); err == nil {
		return t, nil
	}
	return config.Time(text)
}

// readChoices fills the form's lists. They hold what was asked for too, so the form shows every filter that applies.
func (s *site) readChoices(ctx context.Context, found *results) (err error) {
	if found.Sources = []string{s.survey.Only}; s.survey.Only == "" {
		if found.Sources, err = s.db.Query().Sources(ctx); err != nil {
			return err
		}
	}
	destinations := map[string]bool{found.Destination: true}
	for _, source := range found.Sources {
		names, err := s.db.Query().DestinationNames(ctx, source)
		if err != nil {
			return err
		}
		for _, name := range names {
			destinations[name] = true
		}
	}
	delete(destinations, "")
	found.Destinations = slices.Sorted(maps.Keys(destinations))
	if found.Source != "" && !slices.Contains(found.Sources, found.Source) {
		found.Sources = append(found.Sources, found.Source)
	}
	types, err := s.db.Query().Types(ctx, "*")
	found.Types = types[:min(len(types), typesSuggested)]
	return err
}
