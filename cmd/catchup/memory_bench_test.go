//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
)

// BenchmarkMemory reports the peak resident memory of real processes.
func BenchmarkMemory(b *testing.B) {
	for _, c := range []struct {
		name            string
		events, padding int
	}{
		{"100000 events", 100_000, 0},
		{"1000000 events", 1_000_000, 0},
		{"pages of 60 MiB", 6000, 60 << 20 / 200},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s := newSite(b, "GOMEMLIMIT=768MiB") // as in deploy/kubernetes
				for _, entry := range watchertest.History(epoch, 0, c.events) {
					entry.Payload = fmt.Appendf(nil, `{"padding":"%*s",%s`, c.padding, "", entry.Payload[1:])
					s.fake.Append(entry)
				}
				for _, command := range [][]string{{"sync"}, {"verify"}, {"events", "--json"}} {
					b.ReportMetric(s.peakMiB(command), command[0]+"-MiB")
				}
			}
		})
	}
}

// peakMiB runs a command. Its rusage would include the memory of this process, from before the exec.
func (s *site) peakMiB(args []string) (peak float64) {
	cmd := exec.Command("catchup", args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	require.NoError(s.t, cmd.Start())
	highWater := regexp.MustCompile(`VmHWM:\s+(\d+)`)
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		match := highWater.FindSubmatch(status)
		if match == nil {
			require.NoError(s.t, cmd.Wait(), strings.Join(args, " "))
			return peak / 1024
		}
		peak, _ = strconv.ParseFloat(string(match[1]), 64)
	}
}
