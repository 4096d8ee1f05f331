package main

import (
	"errors"

	"github.com/catchup/catchup/client/standard"
	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/forward"
	"github.com/catchup/catchup/reconcile"
)

// dispatcher returns a source's Dispatcher, still without a Store, or nil if it forwards nothing.
func (a *app) dispatcher(source *config.Source) (*reconcile.Dispatcher, error) {
	f := source.Forwarding
	if f.To == nil {
		return nil, nil
	}
	if f.Filter.Since.IsZero() && !f.AllHistory {
		return nil, usagef("%s: --forward-to needs --forward-since, because to a new database all of history looks missed; "+
			"give the time from which the application may lack events, or all", source.Name)
	}
	secrets, err := f.Secret.Watch(a.console.Log)
	if err != nil {
		return nil, usagef("%s: --forward-to needs the secret that the application checks: %w", source.Name, err)
	}
	// The last is the newest, so the receiver's own secret file will do.
	newest := func() string { all := secrets(); return all[len(all)-1] }

	var signer forward.Signer = source.Provider.Webhook
	if f.Sign == "standard" {
		signer = standard.Webhook{}
	}
	target, err := forward.NewTarget(f.To, signer, newest, f.Concurrency)
	if err != nil {
		return nil, usagef("%s: %w", f.Secret.Name, err)
	}
	return &reconcile.Dispatcher{
		Source: source.Name, Parser: source.Provider.Webhook, Handler: target, Target: target.String(),
		Filter: f.Filter, AllHistory: f.AllHistory,
		Concurrency: f.Concurrency, Rate: f.Rate, Timeout: f.Timeout, RetryWaits: f.RetryWaits, Logger: a.console.Log,
	}, nil
}

// An unacceptedError means that events are stored, but the application hasn't accepted them all.
type unacceptedError struct{ error }

func unaccepted(source string, r reconcile.DrainResult) error {
	if r.Died == 0 && r.Left.Retries == 0 && !r.ApplicationDown {
		return nil
	}
	problem := source + ": the application has not accepted everything"
	if r.LastFailure != nil {
		problem += " (" + r.LastFailure.Error() + ")"
	}
	if r.Left.Retries > 0 || r.ApplicationDown {
		problem += "; a later run tries again"
	}
	if r.Died > 0 {
		problem += "; for the dead, run catchup replay --dead once it is mended"
	}
	return unacceptedError{errors.New(problem)}
}
