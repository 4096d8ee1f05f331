package notify

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/schema/lazy"
	"github.com/catchup/catchup/store/query"
)

const (
	// A notice that comes back within this time is flapping. Its end is then told only once it has stayed away for as long.
	quietTime = 30 * time.Minute
	// repairsEvery spaces the messages that say how many events were repaired.
	repairsEvery = time.Hour
	// maxUnsent is how many unsent messages are kept. The oldest are dropped first.
	maxUnsent = 500
)

// memory records which messages have been sent. It is saved in the database, so that all processes share it.
type memory struct {
	Topics []*topic `json:"topics"`
	Unsent []string `json:"unsent"`
	// Repairs are by source and destination.
	Repairs map[string]toldRepairs `json:"repairs,omitempty"`
}

// toldRepairs is how many of a destination's repaired events a person has been told of, and when.
type toldRepairs struct {
	Events int       `json:"events"`
	At     time.Time `json:"at"`
}

// A topic is a notice that was announced, or that ended under 30 minutes ago.
type topic struct {
	Source      string `json:"source"`
	Kind        string `json:"kind"`
	Destination string `json:"destination"`

	// Told means that the notice's beginning was announced, and its end was not.
	Told     bool `json:"told"`
	Flapping bool `json:"flapping"`
	// Parts are the notice's parts when it was announced.
	Parts []string `json:"parts,omitempty"`
	// GoneAt is when it was first seen to have ended, and zero while it stands.
	GoneAt time.Time `json:"gone_at,omitzero"`
}

func (m *memory) String() string {
	text, _ := json.Marshal(m) // can't fail for these types
	return string(text)
}

// update adds the messages for what has changed. It leaves alone the topics of sources that weren't judged.
func (m *memory) update(all []health.Health, now time.Time) {
	for _, h := range all {
		m.tellRepairs(h, now)
		standing := map[*topic]bool{}
		for _, notice := range h.Notices {
			if notice.Early {
				continue
			}
			t := m.topicOf(h.Source, notice)
			if !t.Told {
				t.Told, t.Flapping = true, now.Sub(t.GoneAt) < quietTime
				m.Unsent = append(m.Unsent, began(h.Source, notice, t.Flapping))
			} else if slices.ContainsFunc(notice.Parts, func(part string) bool { return !slices.Contains(t.Parts, part) }) {
				m.Unsent = append(m.Unsent, began(h.Source, notice, false))
			}
			t.GoneAt, t.Parts, standing[t] = time.Time{}, notice.Parts, true
		}
		for _, t := range m.Topics {
			if t.Source != h.Source || standing[t] {
				continue
			}
			if t.GoneAt.IsZero() {
				t.GoneAt = now
			}
			if t.Told && (!t.Flapping || now.Sub(t.GoneAt) >= quietTime) {
				t.Told = false
				m.Unsent = append(m.Unsent, ended(t, h))
			}
		}
	}
	m.Topics = slices.DeleteFunc(m.Topics, func(t *topic) bool { return !t.Told && now.Sub(t.GoneAt) >= quietTime })
	m.Unsent = m.Unsent[max(len(m.Unsent)-maxUnsent, 0):]
}

func (m *memory) tellRepairs(h health.Health, now time.Time) {
	for _, d := range h.Destinations {
		key := h.Source + " " + d.Name
		told := m.Repairs[key]
		if d.Repaired < told.Events { // the destination was dropped, and has begun again
			told.Events = 0
		}
		if d.Repaired == told.Events || now.Sub(told.At).Abs() < repairsEvery {
			continue
		}
		if m.Repairs == nil {
			m.Repairs = map[string]toldRepairs{}
		}
		m.Repairs[key] = toldRepairs{d.Repaired, now}
		m.Unsent = append(m.Unsent, "catchup: "+plain(h.Source)+": "+plain(report.Who(d.Name))+" lacked "+report.Count(d.Repaired-told.Events, "event")+
			", which it now has. Nothing needs doing. To list repaired events, run `catchup events --repaired --source "+plain(report.ShellWord(h.Source))+"`")
	}
}

func (m *memory) topicOf(source string, n health.Notice) *topic {
	wanted := &topic{Source: source, Kind: n.Kind}
	if n.Destination != nil {
		wanted.Destination = *n.Destination
	}
	for _, t := range m.Topics {
		if t.Source == wanted.Source && t.Kind == wanted.Kind && t.Destination == wanted.Destination {
			return t
		}
	}
	m.Topics = append(m.Topics, wanted)
	return wanted
}

func began(source string, n health.Notice, flapping bool) string {
	text := "catchup: " + plain(source) + " needs attention: " + plain(n.Text) + ". " + plain(n.Advice) + " `" + markup.Replace(n.Command) + "`" // the command keeps its dots, or it would not work when pasted
	if flapping {
		text += ". This has come back, so you will hear that it is over only after 30 quiet minutes."
	}
	return text
}

func ended(t *topic, h health.Health) string {
	text := "catchup: " + plain(t.Source) + ": the notice \"" + t.Kind + "\""
	if t.Destination != "" {
		text += " for the destination " + plain(t.Destination)
	}
	switch {
	case len(h.Notices) > 0:
		return text + " has ended. Others still stand: see `catchup status`"
	case slices.ContainsFunc(h.Destinations, func(d query.Destination) bool { return d.Backlog.Events()+d.Unasked+d.Unconfirmed > 0 }):
		return text + " has ended, and no other stands. Some events are yet to be accepted or confirmed."
	}
	return text + " has ended, and all is well with this source."
}

var (
	// markup escapes the characters that Slack or Mattermost would turn into a mention, a link or code.
	markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "@", "＠", "#", "＃", "~", "～", "[", "(", "]", ")", "://", ": ", "\n", " ", "\r", " ")
	// A host's name alone becomes a link too.
	dotInName = lazy.Regexp(`\.([\pL\d])`)
)

func plain(text string) string { return dotInName().ReplaceAllString(markup.Replace(text), "․$1") }
