//go:build unix

package main

import (
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/web"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

// A page is that of a running serve.
type page struct {
	*site
	url string
}

func (s *site) page(args ...string) page {
	p, _ := s.serve(append(args, "--admin-listen", "127.0.0.1:0")...)
	return page{s, s.adminURL(p) + "/"}
}

var tags = regexp.MustCompile(`<[^>]*>`)

// find returns the text of each match of a pattern in a view.
func (p page) find(view, pattern string) (texts []string) {
	_, body := fetch(p.t, p.url+view)
	for _, match := range regexp.MustCompile(`(?s)`+pattern).FindAllString(body, -1) {
		texts = append(texts, html.UnescapeString(tags.ReplaceAllString(match, "")))
	}
	return texts
}

func (p page) text() string { return strings.Join(strings.Fields(p.find("", `.+`)[0]), " ") }

func (p page) await(text string) {
	p.t.Helper()
	p.eventually(text, func() bool { return strings.Contains(p.text(), text) })
}

// paste runs each command of a view in another folder, in a shell that has none of catchup's variables.
func (p page) paste(view string) (said string) {
	p.t.Helper()
	commands, shell := p.find(view, `<code class="command".*?</code>`), &site{t: p.t, dir: p.t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH")}}
	require.NotEmpty(p.t, commands)
	for _, command := range commands {
		said += shell.requireExit(shell.start("bash", "-c", command), 0)
	}
	return said
}

func (s *site) writeLines(name string, lines ...string) {
	s.write(name, strings.Join(lines, "\n")+"\n")
}

// lately adds to the log one event a minute, from two hours ago on, and returns their IDs.
func (s *site) lately(events int) (ids []string) {
	for n, start := 0, time.Now().Add(-2*time.Hour); n < events; n++ {
		entry := watchertest.NewEntry(n, start.Add(time.Duration(n)*time.Minute/time.Duration(1+events/100)))
		s.fake.Append(entry)
		ids = append(ids, entry.ID)
	}
	return ids
}

func applicationThatAnswers(t *testing.T, status int) (*site, *watchertest.Application, []string) {
	s, app := newSite(t, "CATCHUP_FORWARD_SECRET="+watchertest.Secret), watchertest.NewApplication()
	t.Cleanup(app.Close)
	app.Answer(func(*http.Request) int { return status })
	return s, app, []string{"--forward-to", app.URL, "--forward-since", "all"}
}

func TestThePageTellsOfADestinationThatAnswers500AndItsCommandSendsTheEvents(t *testing.T) {
	t.Parallel()
	s, app, forwarding := applicationThatAnswers(t, http.StatusInternalServerError)
	s.lately(300)
	p := s.page(forwarding...)
	p.await("300 so far, and last answered 500 Internal Server Error")
	assert.Contains(t, p.find("", `<table class="destinations">.*?</table>`)[0], "Last answered 500 Internal Server Error")
	assert.NotContains(t, p.text(), "All is well")

	app.Answer(nil)
	assert.Contains(t, p.paste(""), "will be sent again")
	p.await("Nothing is waiting")
	assert.Len(t, app.Accepted(), 300)
	assert.Contains(t, p.text(), "All is well")
}

func TestThePagesCommandAfterA410SendsTheEventThatGotIt(t *testing.T) {
	t.Parallel()
	s, app, forwarding := applicationThatAnswers(t, http.StatusGone)
	s.lately(1)
	p := s.page(append(forwarding, "--forward-retry", "10h")...)
	p.await("when it answered 410 Gone")
	app.Answer(nil)
	p.paste("")
	p.await("Nothing is waiting")
	assert.Len(t, app.Accepted(), 1)
}

func TestThePagesCommandsWorkAfterAnAuditWithNoDestination(t *testing.T) {
	t.Parallel()
	for _, pruned := range []bool{false, true} {
		s := newSite(t)
		ids := s.lately(10)
		s.run(0, "sync")
		if pruned {
			s.run(0, "prune", "--older-than", "1h")
		}
		s.writeLines("have", ids[:9]...)
		s.run(6, "audit", "--have", "have")
		p := s.page()
		require.Contains(t, p.text(), "the application lacks 1 event")
		if said := p.paste(""); pruned {
			assert.Contains(t, p.text(), "All is well")
		} else {
			assert.Contains(t, said, ids[9])
		}
	}
}

func TestAfterANarrowerAuditThePageSaysWhatStatusSays(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ids := s.lately(60)
	s.run(0, "sync")
	s.writeLines("have", slices.Concat(ids[:10], ids[13:])...)
	s.run(6, "audit", "--have", "have")
	_ = s.start("catchup", "audit", "--have", "have", "--since", "90m").Wait()
	shown, status := s.page().text(), s.run(0, "status")
	for _, text := range []string{"lacks 3 events, as audits up to that of", "with what was found before, 3 are still to be accepted"} {
		assert.Contains(t, shown, text)
		assert.Contains(t, status, text)
	}
}

func TestThePageAdvisesARestartForARejectedKey(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.fake.SetKey("another")
	s.page().await("restart any serve that has the key from its environment")
}

func TestThePagesCommandsWorkForAnOddIDAndFromTheConfigFile(t *testing.T) {
	t.Parallel()
	s, app, _ := applicationThatAnswers(t, http.StatusUnprocessableEntity)
	s.writeLines("my shop.toml", `db = "shop.db"`, `forward-to = "`+app.URL+`"`, `forward-since = "all"`, `forward-retry = "none"`)
	ids := []string{" evt 1 ", "evt\t2", "\tevt'3\u00a0"}
	db, err := store.Open(t.Context(), filepath.Join(s.dir, "shop.db"), store.Options{})
	require.NoError(t, err)
	for _, id := range ids {
		_, err := db.Receive(t.Context(), "watcher", schema.Event{ID: id, Type: "a,b", Payload: []byte(`{"odd":true}`)})
		require.NoError(t, err)
	}
	require.NoError(t, db.Close())

	p := s.page("--config", "my shop.toml")
	p.await("3 events could not be delivered")
	for _, id := range ids {
		said := p.paste("event?id=" + url.QueryEscape(id))
		assert.Contains(t, said, "1 event will be sent again", "%q", id)
		assert.Contains(t, said, `{"odd":true}`, "%q", id)
	}
}

func TestThePagesCommandsHoldNoPassword(t *testing.T) {
	for location, want := range map[string]web.Flags{
		"postgres://me:sesame@db.example/app?sslmode=require":       {Words: []string{"--db", "postgres://me@db.example/app?sslmode=require"}, LackPassword: true},
		"postgres://db.example/app?password=sesame&sslpassword=too": {Words: []string{"--db", "postgres://db.example/app"}, LackPassword: true},
		"postgres://me@db.example/app":                              {Words: []string{"--db", "postgres://me@db.example/app"}},
	} {
		flags, err := pageFlags(&config.Config{DB: location}, "postgres://db.example:5432/app")
		require.NoError(t, err)
		assert.Equal(t, want, flags)
	}
}

func TestStatusAndThePageNameTheSameOutageOfAnApplicationWithRecords(t *testing.T) {
	t.Parallel()
	s, _, forwarding := applicationThatAnswers(t, http.StatusOK)
	ids := s.lately(60)
	s.writeLines("have", slices.Concat(ids[:10], ids[13:30], ids[37:])...)
	forwarding = append(forwarding, "--have-command", "cat have")
	s.run(0, append([]string{"sync"}, forwarding...)...)
	status := s.run(0, "status")
	times := regexp.MustCompile(`latest outage:? +from (\S+)T(\S+)Z to (\S+)T(\S+)Z, the application lacked 7 events; its records have yet to show 7\n`).FindStringSubmatch(status)
	require.NotNil(t, times, status)
	assert.Contains(t, s.page(forwarding...).text(), "from "+times[1]+" "+times[2]+" to "+times[3]+" "+times[4]+", the application lacked 7 events")
	assert.Regexp(t, `"latest_outages":\[\{"destination":"default",[^}]*"events":7,"over":true\}\]`, s.run(0, "status", "--json"))
}
