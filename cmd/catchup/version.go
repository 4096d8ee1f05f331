package main

import (
	"cmp"
	"context"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

func (a *app) versionCommand() *cli.Command {
	return &cli.Command{
		Name:        "version",
		Usage:       "print the version and the commit",
		Description: "catchup version --json",
		Action:      a.action(func(context.Context) error { return a.console.Print(readVersion()) }),
	}
}

type versionReport struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
	Go      string `json:"go"`
}

func readVersion() (v versionReport) {
	if build, ok := debug.ReadBuildInfo(); ok {
		v.Version, v.Go = build.Main.Version, build.GoVersion
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func (v versionReport) Lines() []string {
	return []string{"catchup " + v.Version + ", commit " + cmp.Or(v.Commit, "unknown") + ", " + v.Go}
}
