package main

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/console"
	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/cmd/internal/pipeline"
)

const surfaceFile = "testdata/surface.txt"

var promise = flag.Bool("promise", false, "add what is new to "+surfaceFile)

func TestNothingThatWasPromisedIsGone(t *testing.T) {
	listed, err := os.ReadFile(surfaceFile)
	require.NoError(t, err)
	promised := strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' })
	present := slices.Concat(commandLineSurface(t), jsonSurface(), keySurface(t), exitSurface(), routeSurface(t), metricSurface(t))

	if *promise {
		promised = slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, present))))
		require.NoError(t, os.WriteFile(surfaceFile, []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
	assert.Empty(t, without(promised, present), "someone's script may depend on these")
	assert.Empty(t, without(present, promised), "to promise these for good, run: go test ./cmd/catchup -run Promised -promise")
}

func TestEveryCommandHasAnExampleAndEveryFlagIsInTheReference(t *testing.T) {
	reference, err := os.ReadFile("../../docs/reference.md")
	require.NoError(t, err)
	eachCommand(t, func(name string, c *cli.Command) {
		assert.Contains(t, c.Description, name)
		for _, f := range c.Flags {
			assert.True(t, regexp.MustCompile("`(--)?"+f.Names()[0]+"[` ]").Match(reference), "%s --%s is not in the reference", name, f.Names()[0])
		}
	})
}

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(some, line) })
}

func eachCommand(t *testing.T, visit func(name string, c *cli.Command)) {
	var walk func(parent string, c *cli.Command)
	walk = func(parent string, c *cli.Command) {
		name := strings.TrimSpace(parent + " " + c.Name)
		visit(name, c)
		for _, sub := range c.Commands {
			walk(name, sub)
		}
	}
	root := newApp(nil).rootCommand()
	require.NotEmpty(t, root.Commands)
	walk("", root)
}

func commandLineSurface(t *testing.T) (lines []string) {
	eachCommand(t, func(name string, c *cli.Command) {
		lines = append(lines, "command "+name)
		for _, f := range c.Flags {
			lines = append(lines, "flag "+name+" --"+f.Names()[0])
			for _, variable := range f.(cli.DocGenerationFlag).GetEnvVars() {
				lines = append(lines, "variable "+variable)
			}
		}
	})
	loaded, err := config.Load(&cli.Command{})
	require.NoError(t, err)
	for _, secret := range []config.Secret{loaded.AdminToken, loaded.PingURL, loaded.NotifyURL, loaded.Sources[0].Destination(config.DefaultDestination).Secret} {
		lines = append(lines, "variable "+strings.TrimSuffix(secret.Name, "_FILE"))
	}
	for _, kind := range health.Kinds {
		lines = append(lines, "notice "+kind)
	}
	for _, name := range loaded.Providers.Names() {
		p, found := loaded.Providers.Find(name)
		require.True(t, found, name)
		lines = append(lines, "provider "+p.Name)
		for _, variable := range []string{p.KeyVariable, p.SecretVariable} {
			if variable != "" {
				lines = append(lines, "variable "+variable)
			}
		}
	}
	return lines
}

func jsonSurface() (lines []string) {
	for command, result := range map[string]console.Result{
		"providers": providerReport{}, "providers --try": triedReport{},
		"audit": auditReport{}, "notify": notifyReport{}, "events --count-by": groupReport{}, "backup": backupReport{}, "copy": copyReport{}, "demo": demoReport{}, "dismiss": dismissReport{}, "erase": eraseReport{},
		"events": eventReport{}, "prune": pruneReport{}, "quarantine": quarantineReport{}, "replay": replayReport{}, "show": storyReport{},
		"status": statusReport{}, "sync": pipeline.SyncReport{}, "verify": verifyReport{}, "version": versionReport{},
		"destinations": destinationReport{}, "destinations drop": changeReport{}, "destinations enable": changeReport{},
		"webhook register": registerReport{}, "webhook replay": redeliveryReport{}, "webhook retire": retireReport{},
	} {
		lines = append(lines, jsonFields("json "+command+" ", reflect.TypeOf(result))...)
	}
	return lines
}

func jsonFields(prefix string, of reflect.Type) (lines []string) {
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			lines = append(lines, prefix+name)
			if field.Type.Kind() == reflect.Slice && field.Type.Elem().Kind() == reflect.Struct {
				lines = append(lines, jsonFields(prefix+name+".", field.Type.Elem())...)
			}
		} else if field.Anonymous && field.Type.Kind() == reflect.Pointer {
			lines = append(lines, jsonFields(prefix, field.Type.Elem())...) // even those whose Go names are shadowed
		}
	}
	return lines
}

// keySurface reads the keys of each kind of table from the error that lists them.
func keySurface(t *testing.T) (lines []string) {
	path := filepath.Join(t.TempDir(), "catchup.toml")
	for prefix, heading := range map[string]string{"": "", "sources.NAME.": "[sources.a]", "destinations.NAME.": "[destinations.a]"} {
		require.NoError(t, os.WriteFile(path, []byte(heading+"\nunknown = 1"), 0o600))
		err := newApp(nil).rootCommand().Run(t.Context(), []string{"catchup", "version", "--config", path})
		require.ErrorContains(t, err, "the keys there are ")
		_, keys, _ := strings.Cut(err.Error(), "the keys there are ")
		for key := range strings.SplitSeq(keys, ", ") {
			lines = append(lines, "key "+prefix+key)
		}
	}
	return lines
}
