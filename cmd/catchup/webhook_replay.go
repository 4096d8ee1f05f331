package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/client"
	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/schema"
)

func (a *app) redeliverCommand() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "have Monito send deliveries again",
		ArgsUsage: "[DELIVERY_ID...]",
		Description: `Takes delivery IDs as arguments, or else from standard input. MONITO_API_KEY needs the
webhooks:replay scope. Monito documents neither its API's address nor how the key is sent.

catchup webhook replay --source monito --base-url https://HOST < failed-deliveries.txt`,
		Flags:  config.Flags("webhook replay"),
		Action: a.action(a.runRedeliver),
	}
}

func (a *app) runRedeliver(ctx context.Context) error {
	source, err := a.oneSource("its provider documents no replay; to hand stored events to your application again, see catchup replay",
		func(s *config.Source) bool { return s.Provider.NewReplayer != nil })
	if err != nil {
		return err
	}
	if source.BaseURL == "" {
		return exit.Usagef("%s's API has no documented address; give --source %s and --base-url", source.Provider.Name, source.Name)
	}
	access, err := a.pipeline.Access(source)
	if err != nil {
		return err
	}
	ids := a.args
	if len(ids) == 0 {
		if ids, err = config.WordsFromStdin(); err != nil {
			return exit.Usagef("give delivery IDs as arguments or on standard input: %w", err)
		}
	}

	refused := 0
	for i, id := range ids {
		err := source.Provider.NewReplayer(access()).Replay(ctx, id)
		report := redeliveryReport{Source: source.Name, DeliveryID: id, Replayed: err == nil}
		if err != nil {
			report.Reason = err.Error()
			refused++
		}
		if err := a.console.Print(report); err != nil {
			return err
		}
		if errors.Is(err, schema.ErrKeyRejected) {
			err = fmt.Errorf("%w; check %s, its webhooks:replay scope, and --auth-header", err, source.APIKey.Name)
		}
		if err != nil && !isAboutOneDelivery(err) {
			return fmt.Errorf("%s: stopped with %d of %d deliveries untried: %w", source.Name, len(ids)-i-1, len(ids), err)
		}
	}
	if refused > 0 {
		return fmt.Errorf("%s: %d of %d deliveries were not replayed", source.Name, refused, len(ids))
	}
	return nil
}

// isAboutOneDelivery reports whether an error concerns only this ID, so that the next is worth trying.
func isAboutOneDelivery(err error) bool {
	answer, answered := errors.AsType[*client.StatusError](err)
	return answered && !errors.Is(err, schema.ErrKeyRejected) &&
		answer.Code != http.StatusTooManyRequests && answer.Code != http.StatusServiceUnavailable
}

type redeliveryReport struct {
	Source     string `json:"source"`
	DeliveryID string `json:"delivery_id"`
	Replayed   bool   `json:"replayed"`
	Reason     string `json:"reason,omitempty"`
}

func (r redeliveryReport) Lines() []string {
	if r.Replayed {
		return []string{r.DeliveryID + ": replayed"}
	}
	return []string{r.DeliveryID + ": not replayed: " + r.Reason}
}
