package report

import "github.com/catchup/catchup/store/query"

// An OutageText tells an outage in one sentence, in which the page makes a link of Events.
type OutageText struct{ Before, Events, After string }

func (t OutageText) String() string { return t.Before + t.Events + t.After }

// Outage describes an outage of the webhooks, or of a destination's records.
// first and last are its times, already formatted.
func Outage(o query.Outage, destination, first, last string) OutageText {
	t := OutageText{Before: "from " + first + " to " + last + ", ", Events: Count(o.Events, "event")}
	if first == last {
		t.Before = "at " + first + ", "
	}
	if o.Kind == query.Recovered {
		if t.After = " had to be recovered from the log"; o.Mended > 0 {
			t.After += "; webhooks came later for " + Number(o.Mended)
		}
	} else if t.Before += Who(destination) + " lacked "; o.Mended < o.Events {
		t.After = "; its records have yet to show " + Number(o.Events-o.Mended)
	} else {
		t.After = ", which it now has"
	}
	if !o.IsOver {
		t.After += "; no later event has arrived normally yet"
	}
	return t
}
