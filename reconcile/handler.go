package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/catchup/catchup/schema"
)

// ErrDoNotRetry makes an event dead at once, when a [Handler]'s error wraps it.
var ErrDoNotRetry = errors.New("do not retry")

// A Delivery is one attempt to hand an event to the application.
type Delivery struct {
	schema.Event
	Source string
	// Attempt counts from 1. One that a crash cut short repeats under the same number.
	Attempt int
}

// A Handler is the application. It gets each event at least once, so it must
// tolerate a repeat. An error or a panic is a failed attempt.
//
// Calls are concurrent, but never two at once for the same subject. They should end when ctx does.
type Handler interface {
	Handle(ctx context.Context, delivery Delivery) error
}

// HandlerFunc makes a function a [Handler].
type HandlerFunc func(ctx context.Context, delivery Delivery) error

// Handle calls f.
func (f HandlerFunc) Handle(ctx context.Context, delivery Delivery) error { return f(ctx, delivery) }

// ByType is a [Handler] that routes by event type, with "*" for all the others.
// An event with no route is dead, not dropped, so it can be replayed once it has one.
type ByType map[string]HandlerFunc

// Handle calls the route for the event's type.
func (routes ByType) Handle(ctx context.Context, delivery Delivery) error {
	for _, key := range []string{delivery.Type, "*"} {
		if route := routes[key]; route != nil {
			return route(ctx, delivery)
		}
	}
	return fmt.Errorf("no handler for the type %q: %w", delivery.Type, ErrDoNotRetry)
}

// A StatusError is the error of a [Handler] that speaks HTTP, for an answer that is no 2xx.
type StatusError struct {
	Code int
	// Excerpt is the beginning of the answer. It is kept with the attempt, and never logged.
	Excerpt string
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the application answered %d %s", e.Code, http.StatusText(e.Code)))
}
