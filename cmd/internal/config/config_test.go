package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v3"
)

func write(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// load resolves serve's settings from a file with this content, and from args.
func load(t *testing.T, content string, args ...string) (c *Config, _ error) {
	path := write(t, filepath.Join(t.TempDir(), "catchup.toml"), content)
	cmd := &cli.Command{
		Name: "catchup", Flags: Flags("catchup"),
		Commands: []*cli.Command{{
			Name: "serve", Flags: Flags("serve"),
			Action: func(_ context.Context, cmd *cli.Command) (err error) { c, err = Load(cmd); return err },
		}},
	}
	err := cmd.Run(t.Context(), append([]string{"catchup", "serve", "--config", path}, args...))
	return c, err
}

const twoAccounts = `
db = "data/events.db"
limit = 10
lookback = "1d12h"
max-retries = 1

[sources.eu]
provider = "watcher"
api-key-env = "EU_KEY"
webhook-secret-file = "eu.secrets"
base-url = "http://eu.test/"
limit = 20
max-retries = 2
request-timeout = "2s"

[sources.US]
provider = "Watcher"
API_KEY_FILE = "us.key"

[sources.monito]
`

func TestAFlagBeatsAVariableBeatsTheSourceBeatsTheFile(t *testing.T) {
	t.Setenv("CATCHUP_MAX_RETRIES", "3")
	t.Setenv("CATCHUP_REQUEST_TIMEOUT", "3s")
	t.Setenv("EU_KEY", "key")
	t.Setenv("OEX_WEBHOOK_SECRET", "not theirs")
	for _, content := range []string{twoAccounts, "\ufeff" + strings.ReplaceAll(twoAccounts, "\n", "\r\n")} {
		c, err := load(t, content, "--request-timeout", "4s")
		require.NoError(t, err)
		eu, monito, us := c.Sources[0], c.Sources[1], c.Sources[2]

		assert.Equal(t, 4*time.Second, eu.RequestTimeout)
		assert.Equal(t, 3, eu.MaxRetries)
		assert.Equal(t, []int{20, 10}, []int{eu.Limit, us.Limit})
		assert.Equal(t, 36*time.Hour, eu.Lookback)
		assert.EqualValues(t, 1<<20, c.MaxBody)

		folder := filepath.Dir(c.File)
		assert.Equal(t, filepath.Join(folder, "data", "events.db"), c.DB, "a path is relative to the file")
		assert.Equal(t, filepath.Join(folder, "us.key"), us.APIKey.Path)
		assert.Equal(t, "EU_KEY", eu.APIKey.Name)
		assert.False(t, us.WebhookSecret.IsSet(), "only a source named after its provider has the provider's variables")
		assert.Equal(t, "MONITO_WEBHOOK_SECRET", monito.WebhookSecret.Name)
	}
}

func TestABaseURLReachesOnlyTheSourceItIsFor(t *testing.T) {
	urls := func(content string, args ...string) (all []string) {
		c, err := load(t, content, append(args, "--base-url", "HTTP://Flag.test/")...)
		require.NoError(t, err)
		for _, source := range c.Sources {
			if source.BaseURL != "" {
				all = append(all, source.Name+" "+source.BaseURL)
			}
		}
		return all
	}
	assert.Equal(t, []string{"watcher http://flag.test"}, urls(""))
	assert.Equal(t, []string{"monito http://flag.test"}, urls("", "--source", "monito"))
	assert.Equal(t, []string{"eu http://eu.test", "us http://flag.test"}, urls(twoAccounts))
	assert.Equal(t, []string{"eu http://flag.test"}, urls(twoAccounts, "--source", "eu"))
}

func TestAMistakeInTheFileIsNamedAndNoValueRepeated(t *testing.T) {
	for content, want := range map[string]string{
		`limt = 5`:                                            `unknown key "limt"`,
		`from-start = true`:                                   `unknown key "from-start"`,
		"[sources.watcher]\napi-key = 'whsec_1'":              `unknown key "sources.watcher.api-key"`,
		"[sources.watcher]\ndb = 'a'":                         `unknown key "sources.watcher.db"`,
		"[sources.watcher]\nlimit = 500":                      "sources.watcher.limit in ",
		"[sources.eu]":                                        "source eu: set its provider to one of chargebee, github, gocardless, monito",
		"[sources.'a/b']":                                     "a name is up to 64 letters",
		"[sources.watcher]\n[sources.Watcher]":                "exactly one table",
		"[sources]\nwatcher = 1":                              "headed [sources.",
		"[[sources]]\nname = 'eu'":                            "headed [sources.",
		"[source.watcher]":                                    "source takes a value, not a table",
		"max-body = 1\nmax_body = 2":                          "max-body is set twice",
		"forward-to = ['http://a.test', 'http://whsec.test']": "forward-to takes one value, not a list",
		"lookback = 10":                                       "a duration with a unit",
		"\n\ndb = whsec_1":                                    "invalid TOML at line 3",
		"# " + strings.Repeat("long ", 1<<18) + "line.":       "over 1 MiB",
	} {
		_, err := load(t, content)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "whsec")
	}
}

func TestAFlagGivenTwiceIsRefusedUnlessItIsAList(t *testing.T) {
	for _, name := range []string{"--db", "--lookback", "--forward-to"} {
		_, err := load(t, "", name, "whsec_1", name, "whsec_2")
		require.ErrorContains(t, err, name+" is given twice")
		assert.NotContains(t, err.Error(), "whsec")
	}

	t.Setenv("CATCHUP_DB", "variable.db")
	t.Setenv("CATCHUP_FORWARD_RETRY", "1h")
	c, err := load(t, "", "--db", "flag.db", "--forward-retry", "1s,2s", "--forward-retry", "3s")
	require.NoError(t, err, "a variable is no first time")
	assert.Equal(t, "flag.db", c.DB)
	assert.Equal(t, Waits{time.Second, 2 * time.Second, 3 * time.Second}, c.Sources[0].forwarding.RetryWaits)
}

// The compiler can't see a mistake in a tag, or a type that has no reader.
func TestEverySettingCanBeRead(t *testing.T) {
	for _, s := range slices.Concat(allSettings(), new(Destination).settings()) {
		if s.isSecret() {
			continue
		}
		assert.NotPanics(t, func() { _ = s.set("1") }, s.name)
		require.NoError(t, fill([]setting{s}, nil), "the default of %s", s.name)
		assert.Regexp(t, `^(\d+ to \d+)?$`, s.bounds, s.name)
	}
}

func TestASecretFileIsFollowedAndTheLastGoodSecretsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := write(t, filepath.Join(t.TempDir(), "secrets"), "old\n")
		secrets, err := Secret{Name: "SECRET_FILE", Path: path}.Watch(slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		aSecondLater := func() []string { time.Sleep(time.Second); return secrets() }

		write(t, path, "\ufeffold\r\n\r\n  new \r\n")
		assert.Equal(t, []string{"old", "new"}, aSecondLater())
		write(t, path, "\n")
		assert.Equal(t, []string{"old", "new"}, aSecondLater())
		require.NoError(t, os.Remove(path))
		assert.Equal(t, []string{"old", "new"}, aSecondLater())
		write(t, path, "\xff\xfen\x00e\x00w\x00")
		assert.Equal(t, []string{"new"}, aSecondLater())
	})
}
