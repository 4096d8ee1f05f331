//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
)

// A site is a folder and a fake Watcher, for tests that need to time their signals.
type site struct {
	t    testing.TB
	fake *watchertest.Server
	dir  string
	env  []string
}

func newSite(t testing.TB, env ...string) *site {
	fake := watchertest.NewServer()
	t.Cleanup(fake.Close)
	return &site{t: t, fake: fake, dir: t.TempDir(), env: slices.Concat(environment(fake), []string{"PATH=" + os.Getenv("PATH")}, env)}
}

type process struct {
	*exec.Cmd
	mu     sync.Mutex
	output strings.Builder
}

func (s *site) start(program string, args ...string) *process {
	p := &process{Cmd: exec.Command(program, args...)}
	p.Dir, p.Env, p.Stdout, p.Stderr = s.dir, s.env, p, p
	require.NoError(s.t, p.Start())
	s.t.Cleanup(func() {
		_ = p.Process.Kill()
		_ = p.Wait()
	})
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(text)
}

// said returns both of the process's streams so far.
func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func (s *site) requireExit(p *process, code int) string {
	s.t.Helper()
	_ = p.Wait()
	require.Equal(s.t, code, p.ProcessState.ExitCode(), p.said())
	return p.said()
}

func (s *site) run(code int, args ...string) string {
	s.t.Helper()
	return s.requireExit(s.start("catchup", args...), code)
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	require.Eventually(s.t, holds, time.Minute, time.Millisecond, what)
}

func (s *site) column(query string) []string {
	s.t.Helper()
	values, err := column(filepath.Join(s.dir, "catchup.db"), query)
	require.NoError(s.t, err)
	return values
}

// requireInStep checks that the rows are the beginning of the log and end at the cursor, and returns how many there are.
func (s *site) requireInStep() int {
	s.t.Helper()
	stored := s.column(`SELECT id FROM events ORDER BY seq`)
	for n, entry := range watchertest.History(epoch, 0, len(stored)) {
		require.Equal(s.t, entry.ID, stored[n])
	}
	require.Equal(s.t, stored[max(len(stored)-1, 0):], s.column(`SELECT event_id FROM cursors`))
	return len(stored)
}
