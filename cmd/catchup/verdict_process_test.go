//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/health"
)

func TestEveryViewOfHealthGivesTheSameAnswer(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not on PATH")
	}
	t.Parallel()
	s := newSite(t, "OEX_WEBHOOK_SECRET="+watchertest.Secret, "CATCHUP_FORWARD_RETRY=none")
	application, slack := s.forwardToApplication(), newInbox(t)
	serving, address := s.serve("--admin-listen", "127.0.0.1:0", "--schedule", "@yearly")
	require.Equal(t, http.StatusOK, deliver(address, 0))
	s.requireVerdict(slack, serving)

	application.Answer(func(*http.Request) int { return http.StatusUnprocessableEntity })
	s.fake.Append(append(watchertest.History(epoch, 0, 10), watchertest.Entry{ID: "evt_odd", Raw: []byte(`{"id":"evt_odd"}`)})...)
	s.run(exit.CodeAttention, "sync")
	s.write("have", watchertest.NewEntry(0, epoch).ID)
	s.run(exit.CodeAttention, "audit", "--have", "have")
	s.eventually("nine dead", func() bool { return strings.Contains(s.run(0, "destinations", "--json"), `"dead":9`) })
	s.requireVerdict(slack, serving, health.Silent, health.Quarantined, health.Refusing, health.Dead, health.Lacking)

	application.Answer(func(*http.Request) int { return http.StatusGone })
	s.fake.Replace(watchertest.History(epoch, 20, 21)...)
	s.run(exit.CodeAttention, "sync")
	s.fake.Replace(watchertest.History(epoch, 19, 21)...)
	s.run(exit.CodeAttention, "verify")
	s.fake.Replace(watchertest.History(epoch, 20, 21)...)
	s.fake.Append(watchertest.Entry{ID: "evt_old", Raw: []byte(`{"id":"evt_old","payload":{"id":"evt_old","type":"a","created_at":"2020-01-01T00:00:00Z"}}`)})
	s.run(0, "sync", "--forward-to", "")
	s.write("billing.toml", fmt.Sprintf("[destinations.other]\nto = %q\nsecret-env = 'OEX_WEBHOOK_SECRET'\nhave-command = 'true'\ntype = 'a'", application.URL))
	s.run(exit.CodeAttention, "sync", "--config", "billing.toml")
	s.run(exit.CodeUsage, "audit", "--have", "missing")
	s.fake.SetKey("another")
	s.run(exit.CodeKey, "sync")
	require.NoError(t, serving.Process.Kill())
	s.env = append(s.env, "CATCHUP_MAX_AGE=1ms")
	serving, address = s.serve("--admin-listen", "127.0.0.1:0", "--schedule", "@yearly")
	for range 20 {
		post(address+"/webhooks/watcher", "another secret", watchertest.NewEntry(30, epoch).Payload)
	}
	s.requireVerdict(slack, serving, health.Failing, health.Stale, health.Refused, health.PossibleGap, health.Missing, health.Quarantined,
		health.Backlog, health.Dead, health.Held, health.Lacking, health.Unchecked)
}

// requireVerdict waits until status shows these kinds of notice, and then holds the page, the metrics, the alert rules and the messages to them.
func (s *site) requireVerdict(slack *inbox, serving *process, kinds ...string) {
	var status struct{ Notices []health.Notice }
	s.eventually(fmt.Sprint("status shows ", kinds), func() bool {
		return json.Unmarshal([]byte(s.run(0, "status", "--json")), &status) == nil &&
			slices.EqualFunc(status.Notices, kinds, func(n health.Notice, kind string) bool { return n.Kind == kind })
	})
	s.run(min(len(kinds), 1)*exit.CodeAttention, "status", "--check")

	_, page := fetch(s.t, s.adminURL(serving))
	assert.Equal(s.t, kinds, captures(`data-kind="(\w+)"`, page))
	assert.Equal(s.t, len(kinds) == 0, strings.Contains(page, "All is well"))

	_, metrics := fetch(s.t, s.adminURL(serving)+"/metrics")
	assert.ElementsMatch(s.t, kinds, captures(`catchup_notice\{kind="(\w+)".*\} 1`, metrics))
	s.requireAlerts(metrics, kinds)

	s.requireExit(s.start("env", "CATCHUP_NOTIFY_URL="+slack.URL, "catchup", "notify"), 0)
	told := strings.Join(slack.all(), "\n")
	assert.Equal(s.t, len(kinds) == 0, told == "")
	for _, notice := range status.Notices {
		assert.Contains(s.t, told, notice.Advice+" `"+notice.Command+"`")
	}
}

// requireAlerts has Prometheus run the shipped rules on metrics that stay as they are for ten minutes.
func (s *site) requireAlerts(metrics string, kinds []string) {
	rules, err := filepath.Abs("../../deploy/prometheus/alerts.yml")
	require.NoError(s.t, err)
	var series, firing []string
	for _, sample := range regexp.MustCompile(`(?m)^(catchup_\S+) (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		series = append(series, fmt.Sprintf(`{series: '%s', values: '%sx10'}`, sample[1], sample[2]))
	}
	for _, kind := range kinds {
		firing = append(firing, fmt.Sprintf(`{labels: '{kind="%s"}', value: 1}`, kind))
	}
	s.write("rules_test.yml", fmt.Sprintf(`{rule_files: [%q], tests: [{interval: 1m, input_series: [%s], promql_expr_test: [
		{expr: 'count by (kind) (ALERTS{alertstate="firing"})', eval_time: 10m, exp_samples: [%s]}]}]}`, rules, strings.Join(series, ", "), strings.Join(firing, ", ")))
	s.requireExit(s.start("promtool", "test", "rules", "rules_test.yml"), 0)
}

func captures(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}
