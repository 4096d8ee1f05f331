package main

import (
	"context"
	"net/http"
	"time"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

// The compiler guards the Go names that the manual shows. reconcile/example_test.go
// uses most of them. Here are the interfaces that a program may implement, and their types.

type (
	promisedLog interface {
		Page(context.Context, string, int) (schema.Page, error)
		Traits() schema.Traits
		Parse([]byte) (schema.Event, error)
	}
	promisedWebhook interface {
		Verify(*http.Request, []byte, []string, time.Time) (int, error)
		Parse([]byte) (schema.Event, error)
	}
	promisedHandler interface {
		Handle(context.Context, reconcile.Delivery) error
	}
)

// Each converts both ways, so it can neither gain a method nor lose one.
var (
	_ promisedLog     = reconcile.Log(promisedLog(nil))
	_ promisedWebhook = reconcile.Webhook(promisedWebhook(nil))
	_ promisedHandler = reconcile.Handler(promisedHandler(nil))
)

var (
	_ = schema.Event{ID: "", Type: "", Subject: "", CreatedAt: time.Time{}, Payload: []byte{}, Test: false, Warning: ""}
	_ = schema.Entry{Event: schema.Event{}, Status: "", Raw: []byte{}, Defect: "", Unwanted: false}
	_ = schema.Page{Entries: []schema.Entry{}, Next: "", Last: false, Size: 0}
	_ = schema.Traits{
		MaxLimit: 0, Positions: schema.Tokens, Exact: false, Lenient: false, MarksEnd: false, Lag: time.Second, Retention: time.Second,
		Scope: "", Fingerprint: "", Compared: []string{}, ModeMember: "", VersionMember: "",
	}
	_ func(schema.Page) string = schema.Page.End
	_                          = []schema.PositionKind{schema.Tokens, schema.Times}
	_                          = reconcile.Delivery{Event: schema.Event{}, Source: "", Attempt: 0}

	// A Log or a Webhook wraps these.
	_ = []error{
		schema.ErrKeyRejected, schema.ErrUnknownPosition, schema.ErrScope, schema.ErrPageTooLarge,
		schema.ErrUnsigned, schema.ErrWrongSecret, schema.ErrClockSkew,
	}
)
