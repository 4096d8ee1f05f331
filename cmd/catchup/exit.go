package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

const (
	exitFailed     = 1
	exitUsage      = 2
	exitKey        = 3
	exitOtherLog   = 4
	exitStorage    = 5
	exitAttention  = 6
	exitUnaccepted = 7
	exitSignal     = 128
)

// precedence says which code wins where several apply.
var precedence = []int{exitUsage, exitStorage, exitKey, exitOtherLog, exitFailed, exitAttention, exitUnaccepted}

func exitCode(err error) int {
	_, misused := errors.AsType[usageError](err)
	_, noSuchHelp := errors.AsType[cli.ExitCoder](err)
	_, needsPerson := errors.AsType[attentionError](err)
	_, notAccepted := errors.AsType[unacceptedError](err)
	switch {
	case misused, noSuchHelp, errors.Is(err, store.ErrNoDatabase), errors.Is(err, store.ErrAccess), errors.Is(err, schema.ErrScope):
		return exitUsage
	case errors.Is(err, store.ErrStorage):
		return exitStorage
	case errors.Is(err, schema.ErrKeyRejected):
		return exitKey
	case errors.Is(err, reconcile.ErrOtherLog), errors.Is(err, reconcile.ErrUnknownAfter):
		return exitOtherLog
	case needsPerson:
		return exitAttention
	case notAccepted:
		return exitUnaccepted
	}
	return exitFailed
}

// finish reports what went wrong, and returns the exit code.
func (a *app) finish(ctx context.Context, err error) int {
	if err == nil {
		return 0
	}
	var codes []int
	var problems []string
	for _, problem := range each(err) {
		codes, problems = append(codes, exitCode(problem)), append(problems, printable(problem))
	}
	code := precedence[slices.IndexFunc(precedence, func(code int) bool { return slices.Contains(codes, code) })]
	if stop, ok := errors.AsType[signalError](context.Cause(ctx)); ok && code == exitFailed {
		code = exitSignal + int(stop.signal)
	}
	a.console.Fail(code, problems...)
	return code
}

var password = regexp.MustCompile(`(?i)(:/+[^:/@\s]*:)\S+(@)|(password=)\S+`)

// printable drops the password from a database URL that was given in the wrong place, and so is quoted back.
func printable(err error) string {
	text := strings.NewReplacer(":\n\t", ": ", "\n\t", "\n").Replace(err.Error()) // pgx indents a list of its tries
	return password.ReplaceAllString(text, "$1$3...$2")
}

// A usageError is wrong usage or configuration.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An attentionError is something for a person, found by a command that did finish.
type attentionError struct{ error }

// failures are separate problems, each with an exit code of its own.
type failures []error

func (f failures) Error() string { return errors.Join(f...).Error() }

// several gathers the errors that aren't nil.
func several(errs ...error) error {
	var all failures
	for _, err := range errs {
		all = append(all, each(err)...)
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

func each(err error) []error {
	if all, ok := errors.AsType[failures](err); ok || err == nil {
		return all
	}
	return []error{err}
}

type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string {
	return fmt.Sprintf("stopped by a signal (%v); progress is saved", e.signal)
}

// stopOnSignal returns a context that the first signal ends. A second one kills the process, which is safe too.
func stopOnSignal(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		number, _ := (<-signals).(syscall.Signal)
		signal.Stop(signals)
		cancel(signalError{number})
	}()
	return ctx
}
