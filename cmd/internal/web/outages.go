package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/catchup/catchup/store/query"
)

const outagesShown = 3

// An outage is a run of hours in which the log brought events before any webhook did.
type outage struct {
	// start and end are those of the hours, and First and Last the times of the events.
	start, end  time.Time
	First, Last time.Time
	// BroughtLater counts those of the Recovered that a webhook has brought since.
	Recovered, BroughtLater int
	Link                    string
}

// findOutages returns them in the order of time. On a busy source the log is a little quicker than
// a few webhooks in every hour, which would join all hours into one outage, so it allows for that.
func findOutages(hours []query.Hour) (all []outage) {
	if len(hours) == 0 {
		return nil
	}
	var shares []float64
	for _, h := range hours {
		shares = append(shares, float64(h.FromLog)/float64(max(h.Live+h.Missed, 1)))
	}
	usual := min(3*slices.Sorted(slices.Values(shares))[(len(shares)-1)/2], 0.1)
	for i, h := range hours {
		if shares[i] <= usual {
			continue
		}
		if i == 0 || shares[i-1] <= usual {
			all = append(all, outage{start: h.Start})
		}
		o := &all[len(all)-1]
		o.end, o.Recovered, o.BroughtLater = h.Start.Add(time.Hour), o.Recovered+h.FromLog, o.BroughtLater+h.FromLog-h.Missed
	}
	return all
}

type outageList struct {
	// Largest are those that reach into the chart's span, the newest first. With none there, it is the last one before, and IsEarlier.
	Largest   []outage
	IsEarlier bool
	// Others counts the span's recovered events that are in none of them.
	Others int
}

func (s *site) listOutages(ctx context.Context, source string, hours []query.Hour, c chart) (list outageList, err error) {
	all := findOutages(hours)
	list.Largest = slices.DeleteFunc(slices.Clone(all), func(o outage) bool { return !o.end.After(c.Start) })
	if list.IsEarlier = len(list.Largest) == 0; list.IsEarlier {
		list.Largest = all[max(len(all)-1, 0):]
	}
	newestFirst := func(a, b outage) int { return b.start.Compare(a.start) }
	slices.SortFunc(list.Largest, func(a, b outage) int { return cmp.Or(b.Recovered-a.Recovered, newestFirst(a, b)) })
	list.Largest = list.Largest[:min(len(list.Largest), outagesShown)]
	slices.SortFunc(list.Largest, newestFirst)

	for _, h := range hours {
		holdsIt := func(o outage) bool { return !h.Start.Before(o.start) && h.Start.Before(o.end) }
		if !h.Start.Before(c.Start) && !slices.ContainsFunc(list.Largest, holdsIt) {
			list.Others += h.FromLog
		}
	}
	for i := range list.Largest {
		if err := s.dateOutage(ctx, source, &list.Largest[i]); err != nil {
			return list, err
		}
	}
	return list, nil
}

func (s *site) dateOutage(ctx context.Context, source string, o *outage) error {
	o.Link = link("search", "source", source, "state", "recovered", "since", timeParameter(o.start), "until", timeParameter(o.end))
	for into, skip := range map[*time.Time]int{&o.Last: 0, &o.First: o.Recovered - 1} {
		q := query.Query{Source: source, Origin: "log", Since: o.start, Until: o.end}
		found, err := s.db.Query().Newest(ctx, query.Lookup{Query: q, Skip: skip, Limit: 1})
		if err != nil {
			return err
		}
		if *into = o.start; len(found.Records) > 0 { // a person may have deleted it meanwhile
			*into = timeOf(found.Records[0])
		}
	}
	return nil
}
