//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const workosKey = "sk_test_default"

// startWorkOS runs WorkOS's own emulator, and returns its base URL.
func (s *site) startWorkOS(t *testing.T) string {
	if _, err := exec.LookPath("workos-emulate"); err != nil {
		t.Skip("needs Node, and workos-emulate on the PATH: npm install --global @workos/emulate@0.19.1")
	}
	address := freeAddress(t)
	host, port, _ := strings.Cut(address, ":")
	s.env = append(s.env, "WORKOS_EMULATE_DISABLE_UPDATE_CHECK=1")
	emulator := s.start("workos-emulate", "--host", host, "--port", port, "--json")
	s.eventually("the emulator", func() bool { return strings.Contains(emulator.said(), workosKey) })
	return "http://" + address
}

// create makes something at WorkOS, and returns its secret, if it has one.
func create(t *testing.T, url, body string) string {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + workosKey}, "Content-Type": {"application/json"}}
	response, err := senders.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	var created struct{ Secret, Message string }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&created))
	require.Equal(t, http.StatusCreated, response.StatusCode, created.Message)
	return created.Secret
}

func TestWhatWorkOSsEmulatorSentWhileTheReceiverWasDownIsRecovered(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	api, address := s.startWorkOS(t), freeAddress(t)
	createUsers := func(first, last int) {
		for n := first; n < last; n++ {
			create(t, api+"/user_management/users", fmt.Sprintf(`{"email":"user%d@example.com"}`, n))
		}
	}
	secret := create(t, api+"/webhook_endpoints", `{"endpoint_url":"http://`+address+`/webhooks/workos","events":["user.created"]}`)
	s.env = append(s.env, "CATCHUP_SOURCE=workos", "CATCHUP_BASE_URL="+api, "WORKOS_WEBHOOK_SECRET="+secret)

	receiver, _ := s.serve("--listen", address)
	createUsers(0, 20)
	s.eventually("the webhooks", func() bool { return len(s.column(`SELECT id FROM events`)) == 20 })
	require.NoError(t, receiver.Process.Signal(syscall.SIGTERM))
	s.requireExit(receiver, 0)
	create(t, api+"/organizations", `{"name":"Example"}`)
	createUsers(20, 270)

	s.env = append(s.env, "WORKOS_API_KEY="+workosKey)
	assert.Contains(t, s.run(2, "sync"), "--fetch-type")
	assert.Contains(t, s.run(2, "sync", "--fetch-type", "user.craeted"), "check the event types")
	s.env = append(s.env, "CATCHUP_FETCH_TYPE=user.created")
	assert.Equal(t, "workos: recovered 250 events that the receiver missed, 20 already there, caught up\n", s.run(0, "sync"))
	assert.Regexp(t, `^workos: checked 270 entries from \S+ to \S+, nothing missing\n$`, s.run(0, "verify"))
	assert.Equal(t, []string{"log 250", "webhook 20"}, s.column(`SELECT origin || ' ' || count(DISTINCT subject) FROM events GROUP BY origin`))

	assert.Contains(t, s.run(4, "sync", "--after", "event_unknown"), "no such entry")
	s.column(`UPDATE cursors SET event_id = 'event_unknown'`)
	assert.Contains(t, s.run(0, "sync"), "nothing to recover, 270 already there")
	assert.Contains(t, s.run(0, "sync", "--fetch-type", "user.created", "--fetch-type", "organization.created"), "recovered 1 event")
}
