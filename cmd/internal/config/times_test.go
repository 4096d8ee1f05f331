package config

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTimesAreReadAsPeopleWriteThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, spellings := range map[string][]string{
			"2026-08-28T10:20:00Z": {
				"2026-08-28T10:20:00Z", "2026-08-28t12:20:00+02:00", "2026-08-28 10:20z", "2026-08-28 12:20:00 +0200",
				"2026-08-28 10:20:00 UTC", "2026-08-28 10:20:00+00", " 2026-08-28T10:20:00.000Z\r",
			},
			"2026-08-02T00:00:00Z": {"2026-08-02", "2026-8-2", "2026/08/02"},
			"1999-12-25T00:00:00Z": {"7d", "7D", "168h", "6d 24h"},
		} {
			for _, spelling := range spellings {
				got, err := Time(spelling)
				require.NoError(t, err, spelling)
				assert.Equal(t, want, got.UTC().Format(time.RFC3339Nano), spelling)
			}
		}
	})
	for spelling, want := range map[string]string{"2026-08-28 10:20": "no time zone", "01/02/2026": "year first", "yesterday": "such as 7d", "2026-02-30": "year first"} {
		_, err := Time(spelling)
		assert.ErrorContains(t, err, want, spelling)
	}
}

func TestForwardingIsReadFromTOMLsOwnDatesAndArrays(t *testing.T) {
	c, err := load(t, "forward-since = 2026-08-28\nforward-type = ['a.*', 'b']\nforward-retry = ['1s', '1d']\nforward-rate = 0.5", "--source", "watcher")
	require.NoError(t, err)
	f := c.Sources[0].forwarding
	assert.Equal(t, time.Date(2026, 8, 28, 0, 0, 0, 0, time.UTC), f.Filter().Since)
	assert.Equal(t, []string{"a.*", "b"}, f.Filter().Types)
	assert.Equal(t, Waits{time.Second, 24 * time.Hour}, f.RetryWaits)
	assert.InDelta(t, 0.5, float64(f.Rate), 0)

	_, err = load(t, "forward-since = 2026-08-28T10:00:00")
	require.ErrorContains(t, err, "no time zone")
}
