package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/pipeline"
	"github.com/catchup/catchup/cmd/internal/provider"
	"github.com/catchup/catchup/cmd/internal/report"
)

// triedEntries is how many entries --try shows, unless --limit says.
const triedEntries = 5

func (a *app) providersCommand() *cli.Command {
	var try bool
	return &cli.Command{
		Name:      "providers",
		Usage:     "list the providers, print one's description, or try your own",
		ArgsUsage: "[NAME]",
		Description: `A provider that isn't built in takes a few lines of TOML in the --config file.

catchup providers                                 list them, with the variables for their secrets
catchup providers paddle > catchup.toml           start from a built-in description
catchup providers --try --config catchup.toml     read one page, show what was found, and store nothing`,
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "try", Usage: "read one page of each source's log, and show the ID, type, time and subject of its first entries", Destination: &try},
		}, config.Flags("providers")...),
		Action: a.action(func(ctx context.Context) error {
			switch {
			case len(a.args) > 1 || (try && len(a.args) > 0):
				return exit.Usagef("give one NAME to print its description, or --try --source NAME to try a source")
			case try:
				return a.trySources(ctx)
			case len(a.args) == 1:
				return a.printDescription(strings.ToLower(a.args[0]))
			}
			return a.listProviders()
		}),
	}
}

type providerReport struct {
	Name           string  `json:"name"`
	Log            bool    `json:"log"`
	Webhooks       bool    `json:"webhooks"`
	KeyVariable    *string `json:"key_variable"`
	SecretVariable *string `json:"secret_variable"`
	Description    *string `json:"description"`

	origin string
	// whole prints the description, and not a row of the list.
	whole bool
}

const providerRow = "%-12s %-17s %-20s %-27s %s"

func newProviderReport(p provider.Provider) providerReport {
	r := providerReport{
		Name: p.Name, Log: p.NewLog != nil, Webhooks: !p.ForwardsOnly, origin: "Go",
		KeyVariable: report.OrNull(p.KeyVariable), SecretVariable: report.OrNull(p.SecretVariable), Description: report.OrNull(p.Description),
	}
	if p.Declared {
		r.origin = "your file"
	} else if p.Description != "" {
		r.origin = "TOML"
	}
	return r
}

func (r providerReport) Lines() []string {
	if r.whole {
		return strings.Split(strings.TrimSpace(*r.Description), "\n")
	}
	has := "log and webhooks"
	if !r.Log {
		has = "webhooks"
	} else if !r.Webhooks {
		has = "log"
	}
	return []string{fmt.Sprintf(providerRow, r.Name, has, *cmp.Or(r.KeyVariable, new("-")), *cmp.Or(r.SecretVariable, new("-")), r.origin)}
}

type heading string

func (h heading) Lines() []string { return []string{string(h)} }

func (a *app) listProviders() error {
	if !a.console.JSON {
		if err := a.console.Print(heading(fmt.Sprintf(providerRow, "PROVIDER", "HAS", "API KEY", "WEBHOOK SECRET", "WRITTEN IN"))); err != nil {
			return err
		}
	}
	for _, name := range a.config.Providers.Names() {
		p, _ := a.config.Providers.Find(name)
		if err := a.console.Print(newProviderReport(p)); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printDescription(name string) error {
	var described []string
	for _, each := range (provider.Catalog{}).Names() {
		p, _ := provider.Catalog{}.Find(each)
		if r := newProviderReport(p); r.Description != nil && p.Name == name {
			r.whole = true
			return a.console.Print(r)
		} else if r.Description != nil {
			described = append(described, p.Name)
		}
	}
	return exit.Usagef("%q has no built-in description; those that have one are %s", name, strings.Join(described, ", "))
}

type triedReport struct {
	Source    string     `json:"source"`
	ID        *string    `json:"id"`
	Type      *string    `json:"type"`
	CreatedAt *time.Time `json:"created_at"`
	Subject   *string    `json:"subject"`
	Problem   *string    `json:"problem"`
}

func (r triedReport) Lines() []string {
	if r.Problem != nil {
		return []string{r.Source + ": this entry would go to quarantine: " + *r.Problem}
	}
	const none = "(not found)"
	return []string{fmt.Sprintf("%s: id %s, type %s, time %s, subject %s", r.Source,
		*r.ID, *cmp.Or(r.Type, new(none)), report.TimeOr(*cmp.Or(r.CreatedAt, &time.Time{}), none), *cmp.Or(r.Subject, new(none)))}
}

func (a *app) trySources(ctx context.Context) error {
	workers, err := a.workers()
	if err != nil {
		return err
	}
	ctx, cancel := a.pipeline.WithTimeout(ctx, a.config.Timeout)
	defer cancel()
	for _, w := range workers {
		err = exit.Join(err, a.trySource(ctx, w))
	}
	return err
}

func (a *app) trySource(ctx context.Context, w *pipeline.Worker) error {
	page, err := w.Peek(ctx)
	if err != nil {
		return err
	}
	for _, e := range page.Entries[:min(len(page.Entries), cmp.Or(w.Source.Limit, triedEntries))] {
		tried := triedReport{w.Source.Name, report.OrNull(e.ID), report.OrNull(e.Type), report.OrNull(e.CreatedAt), report.OrNull(e.Subject), report.OrNull(e.Defect)}
		if err := a.console.Print(tried); err != nil {
			return err
		}
	}
	a.console.Log.Info("read one page, and stored nothing", "source", w.Source.Name, "entries", len(page.Entries), "more", !page.Last)
	return nil
}
